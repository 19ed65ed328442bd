"""Drives a resource manager with yarn-api-client. It needs the capacity scheduler, with the queues default and etl."""

import sys
import time

from yarn_api_client import ResourceManager
from yarn_api_client.auth import SimpleAuth
from yarn_api_client.errors import APIError

rm = ResourceManager([sys.argv[1]])
rm.session.auth = SimpleAuth("ann")


def fails(status, call, *args, **options):
    try:
        call(*args, **options)
    except APIError as error:
        assert f"status: {status}" in str(error) and "RemoteException" in str(error), error
    else:
        raise AssertionError(f"{call.__name__}{args} succeeded")


def until(check):
    deadline = time.monotonic() + 60
    while not (result := check()):
        assert time.monotonic() < deadline, rm.cluster_applications().data
        time.sleep(0.05)
    return result


def ids(**filters):
    return [app["id"] for app in (rm.cluster_applications(**filters).data["apps"] or {}).get("app", [])]


assert rm.cluster_information().data["clusterInfo"]["haState"] == "ACTIVE"
(node,) = until(lambda: (rm.cluster_nodes(["RUNNING"]).data["nodes"] or {}).get("node"))
assert rm.cluster_node(node["id"]).data["node"]["availMemoryMB"] == node["availMemoryMB"] > 0
assert ids() == []

new = rm.cluster_new_application().data
app = new["application-id"]
assert new["maximum-resource-capability"]["memory"] >= 1024
submission = {
    "application-id": app,
    "application-name": "nap <1>",
    "application-type": "SHELL",
    "application-tags": {"tag": ["nightly"]},
    "am-container-spec": {
        "commands": {"command": "sleep $SECONDS_LEFT"},
        "environment": {"entry": [{"key": "SECONDS_LEFT", "value": "600"}]},
        "credentials": {"secrets": {"entry": {"key": "password", "value": "c2VjcmV0"}}},
    },
    "unmanaged-AM": "false",
    "max-app-attempts": "1",
    "resource": {"memory": "1024", "vCores": 1},
}
fails(400, rm.cluster_submit_application, submission | {"resource": {"memory": 1 << 30, "vCores": 1}})
submission["application-id"] = app = rm.cluster_new_application().data["application-id"]
rm.cluster_submit_application(submission)

attempt = until(lambda: [a for a in rm.cluster_application_attempts(app).data["appAttempts"].get("appAttempt", []) if a["nodeId"]])[0]
assert attempt["id"] == 1 and attempt["nodeId"] == node["id"], attempt
assert rm.cluster_application_attempt_info(app, attempt["appAttemptId"]).data["amContainerId"] == attempt["containerId"]
(container,) = rm.cluster_application_attempt_containers(app, attempt["appAttemptId"]).data["container"]
assert rm.cluster_application_attempt_container_info(app, attempt["appAttemptId"], container["containerId"]).data["allocatedMB"] == 1024

report = rm.cluster_application(app).data["app"]
expected = {
    "user": "ann", "name": "nap <1>", "queue": "root.default", "state": "ACCEPTED", "finalStatus": "UNDEFINED", "applicationType": "SHELL",
    "applicationTags": "nightly", "allocatedMB": 1024, "runningContainers": 1, "progress": 0, "finishedTime": 0, "unmanagedApplication": False,
}
assert {key: report[key] for key in expected} == expected, report
metrics = rm.cluster_metrics().data["clusterMetrics"]
assert (metrics["activeNodes"], metrics["allocatedMB"], metrics["containersAllocated"]) == (1, 1024, 1), metrics

for match, miss in [
    ({"states": ["ACCEPTED", "RUNNING"]}, {"state": "FINISHED"}),
    ({"user": "ann"}, {"user": "bob"}),
    ({"queue": "root.default"}, {"queue": "root.etl"}),
    ({"application_types": ["shell"]}, {"application_types": ["SPARK"]}),
    ({"application_tags": ["nightly"]}, {"application_tags": ["daily"]}),
    ({"name": "nap <1>"}, {"name": "nap"}),
    ({"final_status": "UNDEFINED", "limit": 1}, {"final_status": "SUCCEEDED"}),
    ({"started_time_begin": report["startedTime"]}, {"started_time_end": report["startedTime"] - 60_000}),
]:
    assert app in ids(**match) and app not in ids(**miss), (match, miss)
statistics = rm.cluster_application_statistics(["ACCEPTED"], ["shell"]).data["appStatInfo"]["statItem"]
assert statistics == [{"state": "ACCEPTED", "type": "shell", "count": 1}], statistics

rm.cluster_change_application_queue(app, "etl")
assert rm.cluster_get_application_queue(app).data["queue"] == "root.etl"
etl = rm.cluster_scheduler_queue("etl")
assert (round(etl["capacity"]), etl["numApplications"], etl["resourcesUsed"]["memory"]) == (75, 1, 1024), etl
assert rm.cluster_scheduler_queue_availability(rm.cluster_queue_partition(etl, ""), 99)
rm.cluster_change_application_priority(app, 3)
assert rm.cluster_get_application_priority(app).data == {"priority": 3}

fails(404, rm.cluster_application, "application_1_0001")
fails(400, rm.cluster_application, "nonsense")
fails(400, rm.cluster_applications, limit=-1)
fails(404, rm.cluster_node, "nowhere:1")

rm.cluster_application_kill(app)
until(lambda: rm.cluster_application_state(app).data == {"state": "KILLED"})
assert ids(final_status="KILLED") == [app]
print("ok")
