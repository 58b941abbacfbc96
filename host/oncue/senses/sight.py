from PIL import Image as Pillow
import numpy as np
from oncue.observation import Picture
from oncue_device.arrays import Image
CLIP_FRAMES = 2
_CLIP_SIDE = 160
def clip_frame(pixels: Image) -> Picture:
    small = Pillow.fromarray(pixels)
    small.thumbnail((_CLIP_SIDE, _CLIP_SIDE), Pillow.Resampling.BOX)
    return Picture.of(np.asarray(small))
