import sys

import numpy as np
import pytest
from recorded import recorded

from tokenloom import TokenloomError
from tokenloom.compat.zerfoo import TokenizerNode

RECORDED = recorded("expected/zerfoo/tokenizer_node.json")
NODE = TokenizerNode(RECORDED["vocab"], RECORDED["unk_token_id"])


def assert_gives(node, case, dtype=None):
    ids = node.forward(np.array([case["text"]], dtype))
    assert (ids.tolist(), list(ids.shape)) == ([case["data"]], case["shape"])
    assert ids.dtype == case["dtype"]


@pytest.mark.parametrize("dtype", [str, object, np.dtypes.StringDType()])
@pytest.mark.parametrize("case", RECORDED["cases"], ids=lambda case: ascii(case["text"]))
def test_forward(case, dtype):
    assert_gives(NODE, case, dtype)


@pytest.mark.parametrize("case", RECORDED["other_nodes"])
def test_other_nodes(case):
    vocab = None if case["vocab"] is None else dict(case["vocab"])
    node = TokenizerNode(vocab, case["unk_token_id"])
    for word, id in case.get("added_later", {}).items():
        vocab[word] = id
    assert_gives(node, case)


def test_exactly_the_recorded_characters_separate_words():
    others = "".join(map(chr, sorted(set(range(sys.maxunicode + 1)) - {*RECORDED["separators"]})))
    assert NODE.forward(np.array([others])).shape == (1, 1)
    for code in RECORDED["separators"]:
        assert NODE.forward(np.array([f"hello{chr(code)}world"])).tolist() == [[1, 2]]


@pytest.mark.parametrize("case", RECORDED["bad_inputs"], ids=lambda case: case["error"])
def test_bad_inputs(case):
    tensors = [
        np.array(tensor["data"], tensor["dtype"].replace("string", "str")).reshape(tensor["shape"])
        for tensor in case["inputs"]
    ]
    with pytest.raises(TokenloomError) as raised:
        NODE.forward(*tensors)
    assert str(raised.value) == case["error"].replace("*tensor.TensorNumeric[int32]", "int32")


def test_the_node_describes_itself():
    node = RECORDED["node"]
    assert NODE.op_type() == node["op_type"]
    assert NODE.attributes() is node["attributes"]
    assert NODE.output_shape() == node["output_shape"]
    for mode, message in enumerate(node["backward_error"].values()):
        with pytest.raises(RuntimeError, match=message):
            NODE.backward(mode, np.zeros(1))
