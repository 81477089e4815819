"""The command lines whose answers are recorded, each given in a newly unpacked project."""

# The documented keys must stay, with their values. The run records and cards inside them are stored data.
READING = ["status", "history", "report", "schedule show --local"]

# The exit status and the documented keys must stay.
OTHERS = [
    "rollback 2 --force",
    "rollback --release",
    "clean --dry-run",
    "schedule apply --local --dry-run",
    "schedule pause --local",
    "schedule resume --local",
    "schedule delete --local",
    "vertex images --set vertex.image=registry.example/wgan:1",
    "report 1999",
    "status --set train.steps=0",
    "status --no-such-option",
    "check --set train.steps=0",
    "run --set data.source=missing",
    "init digits.npz -c new.yaml --tpu v5e-8",
    "inspect",
    "check",
    "generate --out sheet.png --count 4",
    "project digits/3/0003.png --out nearest",
    "usefulness",
    "export --out other.tflite",
    "score digits.npz digits.npz --samples 100",
    "evaluate 2",
    "tune --trials 1 --trial-seconds 0.2 --set train.recipe=fast",
    "compare fast paper-wgan-gp --seeds 1 --steps 20",
    "vertex compile --out spec.json --set data.source=gs://bucket/digits.npz --set vertex.project=project"
    " --set vertex.region=us-central1 --set vertex.root=gs://bucket/runs --set vertex.image=registry.example/wgan:1",
]


def values(project, line):
    answer = project.wgan(line)
    assert "damaged" not in answer["messages"]
    return {"status": answer["status"], "json": answer["json"]}


def keys(project, line):
    answer = project.wgan(line)
    assert "Traceback" not in answer["messages"]
    return {"status": answer["status"], "json": dict.fromkeys(answer["json"], "printed")}
