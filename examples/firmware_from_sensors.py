"""From a table of sensor readings to firmware: tell a pump's state on an Arduino Uno."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import treeport

out = Path(sys.argv[1] if len(sys.argv) > 1 else "out")

# Made-up readings, in the raw counts that a 10-bit converter gives. Load your own log here.
SENSORS = ["vibration", "motor_current", "temperature", "outlet_pressure"]
TYPICAL_READINGS = {
    "healthy": (180, 480, 400, 620),
    "worn bearing": (380, 530, 520, 600),
    "blocked outlet": (230, 640, 470, 800),
    "running dry": (330, 330, 560, 240),
}
random = np.random.default_rng(0)
states = random.choice(list(TYPICAL_READINGS), size=2000)
counts = random.normal([TYPICAL_READINGS[state] for state in states], 60)
readings = pd.DataFrame(counts.clip(0, 1023).astype(np.int16), columns=SENSORS)

train, test, train_states, test_states = train_test_split(readings, states, random_state=0)
forest = RandomForestClassifier(15, max_depth=6, random_state=0)
pipeline = make_pipeline(StandardScaler(), forest).fit(train, train_states)
print(f"Accuracy on held-out readings: {pipeline.score(test, test_states):.1%}")

# The scaler is folded into the thresholds, so the board compares raw counts.
library = treeport.to_c(
    treeport.convert(pipeline, data=train),
    name="pump",
    layout="compact",
    input_type="int16",
    form="arduino",
    self_test=True,
    flash_budget=8 * 1024,
)
library.save(out / "pump")
print(*library.notes, sep="\n")
print(f"Copy {out / 'pump'} to your Arduino libraries folder, and open its example Predict.")

# On the emulated chip if its tools are installed, and otherwise on this machine.
device = "atmega328p" if shutil.which("avr-gcc") and shutil.which("simavr") else None
report = treeport.verify(library, pipeline, data=test[:100], device=device)
print(report)
sys.exit(0 if report.ok else 1)
