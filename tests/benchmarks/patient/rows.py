"""The kinds of patient that the benchmark scores."""

from tests.benchmarks.patient.scans import Exponential, Patchy, Peaked, Row, Slips

ONCE = {"repeats": 1}
INWARD = (0.0, 0.0)
UNEVEN = {"side_wall_error": 2.0, "plaque_error": 2.0}

UNCHANGED = {
    "ordinary": Row(),
    "one tracing": Row(design=ONCE),
    "half the size": Row(size=0.5),
    "twice the size": Row(size=2.0),
    "length 2 mm": Row(design={"error_length": 2.0}),
    "length 8 mm": Row(design={"error_length": 8.0}),
    "heavy tails": Row(design={"heavy_tails": True}),
    "heavy tails, one tracing": Row(design={"heavy_tails": True} | ONCE),
    "side walls and plaque": Row(size=0.7, design=UNEVEN),
    "side walls and plaque, one tracing": Row(size=0.7, design=UNEVEN | ONCE),
    "voxels": Row(voxels=0.5, design=ONCE, size=0.6),
    "real shapes": Row(real=True),
    "repositioned half as much again": Row(repositioning=1.5),
    "gain error": Row(design={"gain_error": 0.08}),
    "exponential correlation": Row(form=Exponential, design={"repeats": 3}),
    "patchy size": Row(form=Patchy),
    "peaked": Row(form=Peaked),
    "the wall errs most": Row(wall_share=0.85),
    "the lumen errs most": Row(wall_share=0.15, design=ONCE),
    "slipped contours": Row(form=Slips, design=ONCE),
    "three visits": Row(visits=3, design=ONCE),
}
CHANGED = {
    "0.5 mm inward": Row(heights=(0.5,), outward=INWARD),
    "0.8 mm inward": Row(heights=(0.8,), outward=INWARD),
    "0.8 mm inward, on the bulb": Row(heights=(0.8,), outward=INWARD, on_bulb=True),
    "0.8 mm": Row(heights=(0.8,)),
    "0.8 mm, real shapes": Row(heights=(0.8,), real=True),
    "0.9 mm inward, one tracing": Row(heights=(0.9,), outward=INWARD, design=ONCE),
    "1.2 mm inward, one tracing": Row(heights=(1.2,), outward=INWARD, design=ONCE),
    "1.2 mm, one tracing": Row(heights=(1.2,), design=ONCE),
    "1 mm, SD 5 mm": Row(heights=(1.0,), width=5.0),
    "three of 1 mm": Row(heights=(1.0, 1.0, 1.0)),
    "shrinking 0.8 mm": Row(heights=(-0.8,)),
    "2.5 mm": Row(heights=(2.5,), outward=(0.4, 1.0)),
    "diffuse 0.3 mm": Row(diffuse=0.3),
}
WRONG = {
    "another artery": Row(wrong="other"),
    "another artery, one tracing": Row(wrong="other", design=ONCE),
    "mirror image": Row(wrong="mirror"),
    "mirror image, real shapes": Row(wrong="mirror", real=True),
    "10 % too large": Row(scale=(1.1, 1.1, 1.1)),
    "pixels 10 % too small": Row(scale=(0.9, 0.9, 1.0), design=ONCE),
}
