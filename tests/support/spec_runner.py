"""Does for the fake what Vertex does with a job: runs each task's own command line, and passes on its outputs."""

import json
import os
import re
import subprocess
import sys
import time
import traceback
from graphlib import TopologicalSorter
from pathlib import Path

import fake_vertex
from google.cloud import aiplatform_v1 as v1
from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2

CONDITION = re.compile(r"\(inputs\.artifacts\['([^']+)'\]\.artifacts\[0\]\.metadata\['(\w+)'\] == '(\w+)'\)")
ON_DATAFLOW = "--runner=DataflowRunner"


class Runner:
    """`while_training(job, process)` may interfere with a custom job."""

    def __init__(self, vertex, bucket, folder):
        self.vertex, self.bucket, self.folder, self.ran = vertex, bucket, folder, []
        self.while_training = lambda job, process: None
        vertex.on_pipeline_job, vertex.on_custom_job = self._pipeline, self._custom_job

    def log(self):
        return (self.folder / "containers.log").read_text(errors="replace")

    def _start(self, image, command):
        """In this environment, or in the trees of scripts/check-images.sh."""
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        if images := os.environ.get("WGAN_TEST_IMAGES"):
            command = [f"{images}/run-{image.rpartition('/')[2].partition(':')[0]}", *command]
            environment["SHARED"] = os.path.dirname(environment["CURL_CA_BUNDLE"])
        with open(self.folder / "containers.log", "ab") as log:
            return subprocess.Popen(command, env=environment, cwd=self.folder, stdout=log, stderr=log)

    def _run_step(self, custom_job, image, command):
        """Returns whether it succeeded. Cancelling a step's custom job ends its container."""
        self.step = self._start(image, command)
        while self.step.poll() is None:
            if custom_job.state == v1.JobState.JOB_STATE_CANCELLED:
                self.step.kill()
            time.sleep(0.1)
        succeeded = self.step.returncode == 0 and custom_job.state == v1.JobState.JOB_STATE_RUNNING
        fake_vertex.end(custom_job, "SUCCEEDED" if succeeded else "FAILED")
        return succeeded

    def _custom_job(self, job):
        container = job.job_spec.worker_pool_specs[0].container_spec
        process = self._start(container.image_uri, [*container.command, *container.args])
        self.while_training(job, process)
        status = process.wait()
        if job.state == v1.JobState.JOB_STATE_RUNNING:
            fake_vertex.end(job, *(("FAILED", f"The replica exited with {status}.", 3) if status else ("SUCCEEDED",)))

    def _pipeline(self, job):
        self.ran, succeeded = [], False
        try:
            spec = json_format.MessageToDict(v1.PipelineJob.pb(job).pipeline_spec)
            json_format.ParseDict(spec, pipeline_spec_pb2.PipelineSpec())
            json_format.ParseDict(spec["deploymentSpec"], pipeline_spec_pb2.PipelineDeploymentConfig())
            succeeded = self._graph(job, spec, spec["root"]["dag"]["tasks"])
        except Exception:
            job.error = {"message": traceback.format_exc()}
        job.state = v1.PipelineState[f"PIPELINE_STATE_{'SUCCEEDED' if succeeded else 'FAILED'}"]

    def _graph(self, job, spec, tasks):
        states, outputs = {}, {}
        for name in TopologicalSorter(
            {name: task.get("dependentTasks", []) for name, task in tasks.items()}
        ).static_order():
            task, policy = tasks[name], tasks[name].get("triggerPolicy", {})
            component = spec["components"][task["componentRef"]["name"]]
            if "strategy" not in policy and any(states[each] != "SUCCEEDED" for each in task.get("dependentTasks", [])):
                states[name] = "NOT_TRIGGERED"
            elif "dag" in component:
                states[name] = "SUCCEEDED" if self._graph(job, spec, component["dag"]["tasks"]) else "FAILED"
            else:
                states[name] = self._task(job, spec, name, task, component, states, outputs)
            job.job_detail.task_details.append(v1.PipelineTaskDetail(task_name=name, state=states[name]))
        return "FAILED" not in states.values()

    def _task(self, job, spec, name, task, component, states, outputs):
        sources = {key: each["taskOutputArtifact"] for key, each in task.get("inputs", {}).get("artifacts", {}).items()}
        artifacts = {key: outputs[each["producerTask"]][each["outputArtifactKey"]] for key, each in sources.items()}
        if condition := task.get("triggerPolicy", {}).get("condition"):
            key, field, value = CONDITION.fullmatch(condition).groups()
            if artifacts[key]["artifacts"][0]["metadata"][field] != value:
                return "NOT_TRIGGERED"
        values = {
            key: each["runtimeValue"]["constant"]
            if "runtimeValue" in each
            else json.dumps({"state": states[each["taskFinalStatus"]["producerTask"]]})
            for key, each in task["inputs"]["parameters"].items()
        }
        folder = f"{job.runtime_config.gcs_output_directory}/123/{job.name.rpartition('/')[2]}/{name}_1"
        made = {
            key: {"artifacts": [{"name": f"{folder}/{key}", "uri": f"{folder}/{key}", "type": each["artifactType"]}]}
            for key, each in component.get("outputDefinitions", {}).get("artifacts", {}).items()
        }
        result = f"{folder}/executor_output.json"
        invocation = {
            "inputs": {"parameterValues": values, "artifacts": artifacts},
            "outputs": {"artifacts": made, "outputFile": result},
        }
        filled = {
            "{{$}}": json.dumps(invocation),
            "{{$.pipeline_job_resource_name}}": job.name,
            ON_DATAFLOW: "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner",
        }
        container = spec["deploymentSpec"]["executors"][component["executorLabel"]]["container"]
        command = [filled.get(word, word) for word in container["command"] + container["args"]]
        for _ in range(1 + int(task.get("retryPolicy", {}).get("maxRetryCount", 0))):
            self.ran.append(name)
            if self._run_step(self.vertex.start_step(job, name), container["image"], command):
                for key, each in json.loads(self.bucket.objects[result.split("/", 3)[3]]).get("artifacts", {}).items():
                    made[key]["artifacts"][0]["metadata"] = each["artifacts"][0].get("metadata", {})
                outputs[name] = made
                return "SUCCEEDED"
        return "FAILED"
