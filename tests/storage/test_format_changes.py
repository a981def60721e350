"""Files stay readable when records and kernel structs change."""

from dataclasses import dataclass

import numpy as np
import pytest

import gibbscal
from gibbscal._core import kernels
from gibbscal._utils import records
from gibbscal._utils.cautions import Caution
from gibbscal.sampling import chain
from gibbscal.sampling.config import SamplingConfig
from gibbscal.sampling.state_layout import BLOCK, StateLayout
from gibbscal.storage import format_v1, state_members
from gibbscal.storage.hdf5_store import ChainFile
from gibbscal.storage.serialisation import deserialise_tree, serialise_tree
from gibbscal.storage.state_format import describe_state, restore_chain, translate_paths
from tests.execution.run_helpers import assert_same_result, cancel_fit, fit_study


def test_record_with_renamed_added_and_dropped_fields_reads_older_bytes(monkeypatch):
    monkeypatch.setattr(records, "_TYPES", {})

    @records.register_record("example", "first dropped")
    @dataclass
    class OldRecord:
        first: object
        dropped: int

    content = serialise_tree(OldRecord({"values": np.arange(3)}, 1))

    @records.register_record("example", "added", first="renamed")
    @dataclass
    class NewRecord:
        renamed: object
        added: str = "default"

    record = deserialise_tree(content)
    assert isinstance(record, NewRecord) and record.added == "default"
    assert record.renamed["values"].tolist() == [0, 1, 2] and b"OldRecord" not in content


def test_register_record_with_undeclared_field_raises_type_error():
    with pytest.raises(TypeError, match="arrays"):
        records.register_record("example", "code message")(Caution)


def test_format_1_notes_become_cautions(monkeypatch):
    monkeypatch.setattr(format_v1, "decode_record", lambda tag, values: values)
    notes = ("Dye bias is assumed absent.", "Other.")
    assert format_v1._decode_record("Analysis", {"notes": notes})["cautions"] == (
        Caution("dye-bias-assumed-absent", notes[0]),
        Caution("note", notes[1]),
    )


@pytest.mark.parametrize("family", kernels.LAYOUTS)
def test_member_table_lists_each_struct_member_once(family):
    layout = StateLayout(family, 1, 1, {"log2_ratio": "log2_ratio"}, {}, (), ("array_effect",), 1)
    members = describe_state(layout, SamplingConfig(keep=("array_effect",))).members
    stored_names = {name for name in members if not name.startswith("checksums.")}
    assert stored_names == set(state_members.MEMBER_PATHS[family])


def test_restore_chain_maps_members_by_stored_name(monkeypatch):
    def install_structs(shared, block, paths):
        dtypes = np.dtype(shared), np.dtype([(name, "f4", (BLOCK,)) for name in block])
        monkeypatch.setitem(chain.kernels.LAYOUTS, "example", dtypes)
        monkeypatch.setitem(state_members.MEMBER_PATHS, "example", paths)

    shared = [("old", "f8"), ("vector", "f8", (2,)), ("dropped", "i8")]
    install_structs(shared, ["log2_ratio", "data"], {})
    layout = StateLayout("example", 300, 2, {"log2_ratio": "log2_ratio"}, {"mu": ("old", 0)})
    old_chain = chain.Chain(layout, config := SamplingConfig())
    old_chain.fields["shared"] = (1.5, (2, 3), 4)
    old_chain.fields["blocks"]["data"] = data = np.arange(2 * BLOCK).reshape(2, BLOCK)
    old_chain.fields["clock"]["sweeps"] = 7
    old_format = describe_state(layout, config)

    shared = [("zero", "i8"), ("vector", "f8", (3,)), ("nested", [("new", "f8")])]
    paths = {"shared.old": "shared.nested.new"}
    install_structs(shared, ["added", "data", "log2_ratio"], paths)
    restored = restore_chain(old_chain.buffer, old_format, translate_paths(layout, paths), config)
    shared, blocks = restored.fields["shared"], restored.fields["blocks"]
    assert (shared["zero"], shared["vector"].tolist()) == (0, [2, 3, 0])
    assert np.array_equal(blocks["data"], data) and not blocks["added"].any()
    assert restored.state["mu"] == 1.5 and restored.sweeps == 7


def test_run_with_other_state_format_is_rewritten_and_resumes_exactly(tmp_path, monkeypatch):
    store, build_state_dtype = tmp_path / "chains.h5", chain.build_state_dtype

    def build_older_dtype(layout, config):
        members = [
            (name, dtype) for name, (dtype, _) in build_state_dtype(layout, config).fields.items()
        ]
        return np.dtype([("obsolete", "u1", (64,)), *members])

    with monkeypatch.context() as patch:
        for module in ("sampling.chain", "storage.state_format", "storage.hdf5_layout"):
            patch.setattr(f"gibbscal.{module}.build_state_dtype", build_older_dtype)
        cancel_fit(store, 1)
    assert not ChainFile(store).header.is_writable
    assert_same_result(fit_study(store), fit_study())
    assert ChainFile(store).header.is_writable


def test_finished_run_opens_without_its_kernel_structs(tmp_path, monkeypatch):
    expected = fit_study(tmp_path / "chains.h5", gibbscal.Tseng())
    monkeypatch.delitem(chain.kernels.LAYOUTS, "tseng")
    monkeypatch.delitem(state_members.MEMBER_PATHS, "tseng")
    assert_same_result(gibbscal.open_run(tmp_path / "chains.h5"), expected)
