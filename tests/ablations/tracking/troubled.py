"""Studies of a script whose runs diverge, crash and are pruned."""

import json

SECRET = "HUSH-in-the-log"
# A higher rate learns faster. At 8 the loss falls below all others, and then diverges.
SCRIPT = """
awk -v seed="$1" -v lr="$3" -v given="$*" 'BEGIN {
    print "given " given "\\nsize: " 10 + seed % 7 + lr
    for (n = 1; n <= 4; n++) {
        if (n == 3 && given ~ /crash/) { print "5%\\r\\033[31mthe disk is on fire"; exit 3 }
        if (n == 4 && lr == 8 && seed != 2) { print "val_loss: nan"; exit }
        loss = (lr == 8 || given ~ /crash/ ? 0.01 : 1 / lr) / n + seed % 7 / 300
        printf "val_loss: %.7f\\naccuracy: %.7f\\n", loss, 1 - loss / 2
    }
}'
"""
METRICS = {"val_loss": "min", "accuracy": "max", "size": "min"}
VARIANTS = {
    "faster": {"args.lr": 2},
    "too fast": {"args.lr": 8},
    "broken": {"args.mode": "crash", "args.zz_token": SECRET},
}
SEARCH = {"trials": 8, "space": {"args.lr": {"choices": [0.6, 0.8, 1, 2, 4]}}}


def write_script_study(folder, name, **keys):
    (folder / "train.sh").write_text(SCRIPT)
    study = {"command": "sh train.sh {seed}", "metrics": METRICS, "base": {"args.lr": 1}, **keys}
    (folder / f"{name}.yaml").write_text(json.dumps(study, indent=1))
    return f"{name}.yaml"
