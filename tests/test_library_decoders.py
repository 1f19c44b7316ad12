"""A decoder that is not installed is a fault of the machine, not of a row."""

from pathlib import Path

import pytest
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.pixels.decoders.base import get_decoder

from medrepro.errors import MedreproError
from tests.study import IMAGES


@pytest.mark.skipif(get_decoder(uid.JPEGLosslessSV1).is_available, reason="a JPEG Lossless decoder is installed")
def test_ingest_stops_however_many_rejects_are_allowed(study):
    (study.source / IMAGES / "0.png").write_bytes(Path(get_testdata_file("JPEG-LL.dcm", download=False)).read_bytes())
    study.params["datasets"]["rad"]["max_rejected"] = 0.5
    with pytest.raises(MedreproError, match=r"\ACannot read an image: .* run `pip install python-gdcm`\.\Z"):
        study.ingest()
