import pytest

from sparehost.errors import StoreError
from sparehost.ports.documents import pack, pack_tightly, unpack


@pytest.mark.parametrize("packer", [pack, pack_tightly])
def test_a_document_that_is_cut_off_or_has_a_wrong_byte_is_never_misread(packer):
    value = [f"host-{n}" for n in range(50)]
    whole = packer(value)
    assert unpack(whole, "key", list[str]) == value
    cut = [whole[:end] for end in range(len(whole))]
    # The first ten bytes of gzip include a time and flags that nothing checks.
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(10, len(whole))]
    for damaged in (*cut, *flipped):
        with pytest.raises(StoreError, match="damaged"):
            unpack(damaged, "key", list[str])
