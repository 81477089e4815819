"""The two methods of Dataflow's REST API that list and cancel jobs, as one of the fake bucket's other services.

Requests are parsed into the API's own messages.
"""

import json
import re

from google.cloud.dataflow_v1beta3 import Job, JobState, ListJobsRequest, ListJobsResponse

PAGE = 2
# JobState: the states that it calls terminal. ListJobsRequest.Filter: ACTIVE takes the jobs that are running.
TERMINAL = {JobState[f"JOB_STATE_{name}"] for name in ("DONE", "FAILED", "CANCELLED", "UPDATED", "DRAINED")}
ROUTE = re.compile(r"/v1b3/projects/project/locations/us-central1/jobs(?:/(?P<id>\d+))?")


class Dataflow:
    def __init__(self, bucket):
        self.jobs = []
        self.after_listing = lambda: None
        bucket.other_services["v1b3"] = self._answer

    def start(self, name, state="RUNNING"):
        self.jobs.append(Job(id=str(len(self.jobs)), name=name, current_state=f"JOB_STATE_{state}"))

    def states(self):
        return [job.current_state.name.removeprefix("JOB_STATE_") for job in self.jobs]

    def _answer(self, method, path, query, body):
        route = ROUTE.fullmatch(path)
        if route and method == "GET" and not route["id"]:
            fields = {name: value for name, value in query.items() if name != "$alt"}
            return 200, self._list(ListJobsRequest.from_json(json.dumps(fields)))
        if route and method == "PUT" and route["id"]:
            return self._update(self.jobs[int(route["id"])], Job.from_json(body))
        return 404, {}

    def _list(self, request):
        only_active = request.filter == ListJobsRequest.Filter.ACTIVE
        found = [job for job in self.jobs if not (only_active and job.current_state in TERMINAL)]
        end = int(request.page_token or 0) + PAGE
        page = ListJobsResponse(jobs=found[end - PAGE : end], next_page_token=str(end) if end < len(found) else "")
        if not page.next_page_token:
            self.after_listing()
        return ListJobsResponse.to_json(page).encode()

    def _update(self, job, change):
        """Job.current_state: a job in a terminal state takes no further updates."""
        if job.current_state in TERMINAL or change != Job(requested_state=JobState.JOB_STATE_CANCELLED):
            return 400, {}
        job.current_state = JobState.JOB_STATE_CANCELLING
        return 200, Job.to_json(job).encode()
