"""From a photo to a picture with boxes:  python detect.py MODEL PHOTO OUT.jpg"""

import sys

import tercel

found = tercel.Detector(sys.argv[1])(sys.argv[2])
print(found)
found.save(sys.argv[3])
