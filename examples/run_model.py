"""Runs any model on an array:  python run_model.py MODEL INPUT.npy"""

import sys

import numpy as np

import tercel

engine = tercel.load(sys.argv[1])
print(engine)
for name, output in engine.run({engine.inputs[0].name: np.load(sys.argv[2])}).items():
    print(name, output)
