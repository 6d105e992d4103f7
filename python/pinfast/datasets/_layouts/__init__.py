"""The formats of label files. Each ``read(source)`` gives a `Listing`, or None if it finds none.

Class folders (``folders.py``) are what remains when no label file speaks for the images.
"""

from pinfast.datasets._layouts import (
    coco,
    cvat,
    label_studio,
    labelme,
    table,
    voc,
    yolo,
    yolo_keras,
)

# In the order in which they are tried. Only those with columns can follow the column options.
WITH_COLUMNS = (label_studio.read, table.read)
LAYOUTS = (voc.read, cvat.read, coco.read, yolo.read, yolo_keras.read, labelme.read, *WITH_COLUMNS)
