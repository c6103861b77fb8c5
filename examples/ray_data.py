"""Detects in a folder of pictures on many machines:  python ray_data.py MODEL FOLDER OUT

It starts Ray on this machine, unless RAY_ADDRESS names a cluster.
"""

import sys

import tercel.ray

pictures = tercel.ray.read_images(sys.argv[2])
tercel.ray.detect(sys.argv[1], pictures).write_parquet(sys.argv[3])
