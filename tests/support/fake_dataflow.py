"""The two methods of Dataflow's REST API that list and cancel jobs, as one of the fake bucket's other services."""

import json

PAGE = 2
ACTIVE = ("JOB_STATE_PENDING", "JOB_STATE_RUNNING", "JOB_STATE_CANCELLING")


class Dataflow:
    def __init__(self, bucket):
        self.jobs = []
        bucket.other_services["v1b3"] = self._answer

    def start(self, name, state="JOB_STATE_RUNNING"):
        self.jobs.append({"id": str(len(self.jobs)), "name": name, "currentState": state})

    def _answer(self, method, path, query, body):
        if method == "GET":
            found = [job for job in self.jobs if query.get("filter") != "ACTIVE" or job["currentState"] in ACTIVE]
            end = int(query.get("pageToken", 0)) + PAGE
            return 200, {"jobs": found[end - PAGE : end], **({"nextPageToken": str(end)} if end < len(found) else {})}
        job = self.jobs[int(path.rpartition("/jobs/")[2])]
        if job["currentState"] not in ACTIVE or json.loads(body) != {"requestedState": "JOB_STATE_CANCELLED"}:
            return 400, {}
        job["currentState"] = "JOB_STATE_CANCELLING"
        return 200, job
