"""Rewrite SigLIP's attention pooling so that it projects one vector, and not every cell.

Its query is a constant. So a head's scores are the cells times one fixed vector, the query through
the key projection, and the cells can be averaged before the value projection. The result is the
same, for a fortieth of the products.
"""

import numpy as np
import onnx

from zhcap.encoders.rewriting import Rewriter, Weights

_HEAD = "vision_model.head."
_HEADS = 12


def fold_pooling_query(model: onnx.ModelProto, weights: Weights) -> None:
    """A graph that has no such head is left as it is."""
    reader = {name: node for node in model.graph.node for name in node.input}
    if f"{_HEAD}probe" not in reader:
        return
    stacked = weights(f"{_HEAD}attention.in_proj_weight")
    query, key, value = stacked.reshape(3, _HEADS, -1, stacked.shape[1])
    query_bias, _, value_bias = weights(f"{_HEAD}attention.in_proj_bias").reshape(3, _HEADS, -1)
    asked = (query @ weights(f"{_HEAD}probe").ravel() + query_bias) / query.shape[1] ** 0.5
    # The key's bias adds the same to every score, which the softmax ignores.
    directions = np.einsum("hd,hdc->ch", asked, key)

    cells = reader["vision_model.post_layernorm.weight"].output[0]
    attended = reader[f"{_HEAD}attention.out_proj.weight"].input[0]
    new = Rewriter(model, "pooling")

    def reshaped(values: str, *shape: int) -> str:
        return new.add("Reshape", values, new.constant(np.array(shape)))

    for node in model.graph.node:
        if attended not in node.output:
            new.nodes.append(node)
            continue
        rows = reshaped(cells, -1, len(directions))
        scores = new.add("Transpose", new.add("MatMul", rows, new.constant(directions)))
        means = reshaped(new.add("MatMul", new.add("Softmax", scores), rows), _HEADS, 1, -1)
        values = reshaped(new.add("MatMul", means, new.constant(value.mT)), 1, -1)
        new.add("Add", values, new.constant(value_bias.ravel()), output=attended)
    new.finish()
