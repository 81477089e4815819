"""Vertex's API on loopback, over gRPC. Requests are parsed into the API's own messages, and lists come in pages."""

import collections
import contextlib
import itertools
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import grpc
import requests
from google.cloud import aiplatform_v1 as v1
from google.cloud import secretmanager_v1
from google.longrunning import operations_pb2
from google.protobuf import empty_pb2, json_format

PAGE = 2


class RefusalError(Exception):
    pass


def now():
    return datetime.now(timezone.utc)


def end(job, state, message="", code=0):
    job.end_time, job.error = now(), {"code": code, "message": message}
    job.state = v1.JobState[f"JOB_STATE_{state}"]


def run_out_of_machines(job, code):
    """training/understanding-training-service gives these words, and no error code."""
    advice = "Try a different region or use a different accelerator."
    end(job, "FAILED", f"Resources are insufficient in region: {job.name.split('/')[3]}. {advice}", code)


# As users and Google's page on troubleshooting NAS report it for a project's first job.
NO_AGENT_YET = (
    "Vertex AI Service Agent service-1@gcp-sa-aiplatform-cc.iam.gserviceaccount.com does not have permission to access "
    "Artifact Registry repository projects/project/locations/us-central1/repositories/wgan."
)


class Vertex(grpc.GenericRpcHandler):
    """`on_custom_job` and `on_pipeline_job` are run, each in a thread, for what is created."""

    def __init__(self):
        self.resources, self.calls, self.threads = {}, [], []
        self.faults, self.secrets = collections.defaultdict(list), collections.defaultdict(list)
        self.on_custom_job = self.on_pipeline_job = lambda job: None
        self.is_healthy = lambda model: True  # Decides whether a deployment succeeds.
        self.has_service_agent = True  # A new project gets it through its first job, which fails.
        self.events = {}  # Of Vertex ML Metadata, by execution and artifact.
        self._numbers = itertools.count(1)

    def fail(self, method, code, times=1, after=False):
        """With `after`, the call takes effect, and only its answer is lost."""
        self.faults[method] += [(code, after)] * times

    def all(self, kind):
        return [each for each in list(self.resources.values()) if isinstance(each, kind)]

    def service(self, details):
        method = details.method.rpartition("/")[2]
        api = secretmanager_v1 if "SecretManagerService/" in details.method else v1

        def handle(content, context):
            kind = operations_pb2.GetOperationRequest if method == "GetOperation" else getattr(api, f"{method}Request")
            request = kind.FromString(content) if method == "GetOperation" else kind.deserialize(content)
            self.calls.append((method, request))
            code, after = self.faults[method].pop(0) if self.faults[method] else (None, False)
            try:
                reply = getattr(self, method)(request) if after or not code else None
            except RefusalError as refusal:
                code = refusal.args[0]
            if code:
                context.abort(grpc.StatusCode[code], f"The fake says {code}.")
            reply = empty_pb2.Empty() if reply is None else reply
            return reply.SerializeToString() if hasattr(reply, "DESCRIPTOR") else type(reply).serialize(reply)

        return grpc.unary_unary_rpc_method_handler(handle)

    def _add(self, resource, name, then=None):
        if name in self.resources:
            raise RefusalError("ALREADY_EXISTS")
        if not all(
            re.fullmatch("[a-z0-9_-]{0,63}", text) for pair in getattr(resource, "labels", {}).items() for text in pair
        ):
            raise RefusalError("INVALID_ARGUMENT")
        resource.name, resource.create_time = name, now()
        self.resources[name] = resource
        if then:
            self.threads.append(threading.Thread(target=then, args=(resource,), daemon=True))
            self.threads[-1].start()
        return resource

    def _get(self, request):
        if request.name not in self.resources:
            raise RefusalError("NOT_FOUND")
        return self.resources[request.name]

    GetCustomJob = GetPipelineJob = GetModel = GetEndpoint = _get

    def _list(self, request, kind, response, key, matches=None):
        found = [each for each in self.all(kind) if each.name.startswith(f"{request.parent}/")]
        if matches:
            found = list(filter(matches, found))
        elif request.filter:
            name, value = re.fullmatch(r'labels\.([\w-]+)="([\w-]+)"', request.filter).groups()
            found = [each for each in found if each.labels.get(name) == value]
        found = found[:: -1 if getattr(request, "order_by", "") == "create_time desc" else 1]
        start = int(request.page_token or 0)
        return response(
            **{key: found[start : start + PAGE]}, next_page_token=str(start + PAGE) * (start + PAGE < len(found))
        )

    def _operation(self, name, result=None, error=None):
        """Not done until it is asked for again."""
        done = operations_pb2.Operation(name=f"{name}/operations/{next(self._numbers)}", done=True, error=error)
        if error is None:
            done.response.Pack(result)
        self.resources[done.name] = done
        return operations_pb2.Operation(name=done.name)

    GetOperation = _get

    def store_secret(self, name, content):
        """Adds a version to a secret in Secret Manager, and returns the secret's name."""
        self.secrets[secret := f"projects/project/secrets/{name}"].append(content.encode())
        return secret

    def AccessSecretVersion(self, request):
        """AccessSecretVersionRequest: the name is projects/*/secrets/*/versions/*, and `latest` is the newest."""
        if not (found := re.fullmatch(r"(projects/[^/]+/secrets/[^/]+)/versions/(\w+)", request.name)):
            raise RefusalError("INVALID_ARGUMENT")
        versions = self.secrets[found[1]]
        number = len(versions) if found[2] == "latest" else int(found[2])
        if not 0 < number <= len(versions):
            raise RefusalError("NOT_FOUND")
        name = f"{found[1]}/versions/{number}"
        return secretmanager_v1.AccessSecretVersionResponse(name=name, payload={"data": versions[number - 1]})

    def CreateCustomJob(self, request):
        job = request.custom_job
        job.state, job.start_time = v1.JobState.JOB_STATE_RUNNING, now()
        return self._add(job, f"{request.parent}/customJobs/{next(self._numbers)}", self.on_custom_job)

    def start_step(self, pipeline_job, name):
        """Vertex runs each step as a custom job, and gives it the run's labels (pipelines/gcpc-label-propagation)."""
        job = v1.CustomJob(display_name=name, labels=dict(pipeline_job.labels), state=v1.JobState.JOB_STATE_RUNNING)
        return self._add(job, f"{pipeline_job.name.partition('/pipelineJobs')[0]}/customJobs/{next(self._numbers)}")

    def training_jobs(self):
        return [job for job in self.all(v1.CustomJob) if job.job_spec.worker_pool_specs]

    def ListCustomJobs(self, request):
        return self._list(request, v1.CustomJob, v1.ListCustomJobsResponse, "custom_jobs")

    def CancelCustomJob(self, request):
        end(self._get(request), "CANCELLED")

    def CreatePipelineJob(self, request):
        job, job_id = request.pipeline_job, request.pipeline_job_id or f"scheduled-{next(self._numbers)}"
        if not re.fullmatch("[a-z][a-z0-9-]{0,126}", job_id):
            raise RefusalError("INVALID_ARGUMENT")
        name = f"{request.parent}/pipelineJobs/{job_id}"
        if not self.has_service_agent:
            self.has_service_agent = True
            job.state = v1.PipelineState.PIPELINE_STATE_FAILED
            job.error = {"code": 9, "message": f"Failed to create pipeline job. Error: {NO_AGENT_YET}"}
            return self._add(job, name)
        job.state = v1.PipelineState.PIPELINE_STATE_RUNNING
        return self._add(job, name, self.on_pipeline_job)

    def ListPipelineJobs(self, request):
        return self._list(request, v1.PipelineJob, v1.ListPipelineJobsResponse, "pipeline_jobs")

    def CancelPipelineJob(self, request):
        self._get(request).state = v1.PipelineState.PIPELINE_STATE_CANCELLED

    def CreateSchedule(self, request):
        if not (request.schedule.max_concurrent_run_count and request.schedule.create_pipeline_job_request.parent):
            raise RefusalError("INVALID_ARGUMENT")
        request.schedule.state = v1.Schedule.State.ACTIVE
        return self._add(request.schedule, f"{request.parent}/schedules/{next(self._numbers)}")

    def ListSchedules(self, request):
        return self._list(request, v1.Schedule, v1.ListSchedulesResponse, "schedules")

    def PauseSchedule(self, request):
        self._get(request).state = v1.Schedule.State.PAUSED

    def ResumeSchedule(self, request):
        self._get(request).state, self._get(request).last_resume_time = v1.Schedule.State.ACTIVE, now()

    def DeleteSchedule(self, request):
        return self._operation(self.resources.pop(self._get(request).name).name, empty_pb2.Empty())

    def fire(self, schedule, **parameters):
        """Starts a run from a copy of the schedule's request. With `parameters`, it is a clone made in the console."""
        kind = v1.CreatePipelineJobRequest
        request = kind.deserialize(kind.serialize(schedule.create_pipeline_job_request))
        json_format.ParseDict({"parameterValues": parameters}, kind.pb(request).pipeline_job.runtime_config)
        return self.CreatePipelineJob(request)

    def CreateArtifact(self, request):
        return self._add_metadata(request.artifact, request.parent, "artifacts", request.artifact_id)

    def CreateExecution(self, request):
        return self._add_metadata(request.execution, request.parent, "executions", request.execution_id)

    def _add_metadata(self, resource, store, kind, given_id):
        """CreateArtifactRequest: an id is 4 to 128 of [a-z0-9-], and one is made up if none is given."""
        if not store.endswith("/metadataStores/default") or not re.fullmatch("([a-z0-9-]{4,128})?", given_id):
            raise RefusalError("INVALID_ARGUMENT")
        return self._add(resource, f"{store}/{kind}/{given_id or next(self._numbers)}")

    def AddExecutionEvents(self, request):
        """MetadataService: an event is skipped if there is one between that execution and that artifact."""
        if not {request.execution, *(event.artifact for event in request.events)} <= set(self.resources):
            raise RefusalError("NOT_FOUND")
        for event in request.events:
            event.execution = request.execution
            self.events.setdefault((event.execution, event.artifact), event)
        return v1.AddExecutionEventsResponse()

    def ListArtifacts(self, request):
        """ListArtifactsRequest: a filter names an attribute such as uri, or metadata.FIELD.string_value."""
        if not (found := re.fullmatch(r'(?:uri|metadata\.(\w+)\.string_value) = (".*")', request.filter)):
            raise RefusalError("INVALID_ARGUMENT")

        def matches(artifact):
            return (dict(artifact.metadata or {}).get(found[1]) if found[1] else artifact.uri) == json.loads(found[2])

        return self._list(request, v1.Artifact, v1.ListArtifactsResponse, "artifacts", matches)

    def QueryArtifactLineageSubgraph(self, request):
        """One hop from an artifact are the executions that read it or made it."""
        assert request.max_hops == 1
        return self._subgraph([event for event in list(self.events.values()) if event.artifact == request.artifact])

    def QueryExecutionInputsAndOutputs(self, request):
        return self._subgraph([event for event in list(self.events.values()) if event.execution == request.execution])

    def _subgraph(self, events):
        artifacts, executions = ({getattr(event, end) for event in events} for end in ("artifact", "execution"))
        nodes = {"artifacts": sorted(artifacts), "executions": sorted(executions)}
        return v1.LineageSubgraph(
            events=events, **{key: [self.resources[name] for name in nodes[key]] for key in nodes}
        )

    def UploadModel(self, request):
        """predictions/custom-container-requirements: a repository of one's own must be in the model's very region."""
        found = re.match(r"([a-z0-9-]+)-docker\.pkg\.dev/(?!vertex-ai)", request.model.container_spec.image_uri)
        if found and found[1] != request.parent.rpartition("/")[2]:
            raise RefusalError("INVALID_ARGUMENT")
        name = request.parent_model or f"{request.parent}/models/{request.model_id}"
        if (name in self.resources) != bool(request.parent_model):
            raise RefusalError("NOT_FOUND" if request.parent_model else "ALREADY_EXISTS")
        self.resources.update({f"{name}@{alias}": request.model for alias in request.model.version_aliases})
        self.resources[name] = request.model
        return self._operation(name, v1.UploadModelResponse.pb(v1.UploadModelResponse(model=name)))

    def CreateEndpoint(self, request):
        if not re.fullmatch("[a-z]([a-z0-9-]{0,61}[a-z0-9])?", request.endpoint_id):
            raise RefusalError("INVALID_ARGUMENT")
        endpoint = self._add(request.endpoint, f"{request.parent}/endpoints/{request.endpoint_id}")
        return self._operation(endpoint.name, v1.Endpoint.pb(endpoint))

    def ListEndpoints(self, request):
        return self._list(request, v1.Endpoint, v1.ListEndpointsResponse, "endpoints")

    def UpdateEndpoint(self, request):
        """Endpoint: the shares of the traffic add up to 100, or there are none."""
        endpoint, split = self._get(request.endpoint), dict(request.endpoint.traffic_split)
        if list(request.update_mask.paths) != ["traffic_split"] or (split and sum(split.values()) != 100):
            raise RefusalError("INVALID_ARGUMENT")
        endpoint.traffic_split = split
        return endpoint

    def DeployModel(self, request):
        """DeployModelRequest: in the traffic split, "0" is the new model, and the shares add up to 100."""
        endpoint, deployed = self.resources[request.endpoint], request.deployed_model
        if deployed.model not in self.resources:
            raise RefusalError("NOT_FOUND")
        if sum(request.traffic_split.values()) != 100:
            raise RefusalError("INVALID_ARGUMENT")
        if not self.is_healthy(self.resources[deployed.model]):
            return self._operation(endpoint.name, error={"code": 9, "message": "The model server never became ready."})
        deployed.id, deployed.model = str(next(self._numbers)), deployed.model.partition("@")[0]
        endpoint.deployed_models.append(deployed)
        endpoint.traffic_split = {deployed.id if key == "0" else key: n for key, n in request.traffic_split.items()}
        return self._operation(endpoint.name, v1.DeployModelResponse.pb()())

    def UndeployModel(self, request):
        """UndeployModelRequest: only the last model may go while it has traffic, unless a new split takes that away."""
        endpoint, gone = self.resources[request.endpoint], request.deployed_model_id
        split = {} if len(endpoint.deployed_models) == 1 else dict(request.traffic_split or endpoint.traffic_split)
        if split.pop(gone, 0):
            raise RefusalError("FAILED_PRECONDITION")
        if split and sum(split.values()) != 100:
            raise RefusalError("INVALID_ARGUMENT")
        endpoint.traffic_split = split
        [place] = [place for place, each in enumerate(endpoint.deployed_models) if each.id == gone]
        del endpoint.deployed_models[place]
        return self._operation(endpoint.name, v1.UndeployModelResponse.pb()())


@contextlib.contextmanager
def running():
    vertex = Vertex()
    server = grpc.server(ThreadPoolExecutor(4), [vertex])
    vertex.endpoint = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield vertex
    finally:
        server.stop(None)


def predict(address, **fields):
    """Does what a shared endpoint does with a call of `:predict`, and returns the status and the JSON of its answer.

    A PredictRequest has only instances and parameters, whose numbers are doubles. By
    predictions/custom-container-requirements, the container's reply may be 1.5 MB at most.
    """
    request = json_format.ParseDict(fields, v1.PredictRequest.pb()())
    body = json.loads(json_format.MessageToJson(request), parse_int=float)
    answer = requests.post(address, json=body)
    if len(answer.content) > 1_500_000:
        raise RefusalError("FAILED_PRECONDITION")
    return answer.status_code, answer.json()
