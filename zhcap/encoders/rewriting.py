"""Replace some of an ONNX graph's nodes."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from zhcap.common.arrays import Array

Weights = Callable[[str], Array]


class Rewriter:
    """Collects the nodes that take the place of a graph's own."""

    def __init__(self, model: onnx.ModelProto, prefix: str) -> None:
        self.graph, self.prefix = model.graph, prefix
        self.nodes: list[NodeProto] = []
        self.producer = {name: node for node in self.graph.node for name in node.output}

    def constant(self, value: Array | np.generic) -> str:
        name = f"{self.prefix}.constant{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, op: str, *inputs: str, output: str = "", domain: str = "", **options: int) -> str:
        output = output or f"{self.prefix}.value{len(self.nodes)}"
        node = helper.make_node(op, inputs, [output], domain=domain)
        node.attribute.extend(helper.make_attribute(*option) for option in options.items())
        self.nodes.append(node)
        return output

    def finish(self) -> None:
        """Install the new nodes, less those whose results nothing needs any more."""
        needed = {value.name for value in self.graph.output}
        kept = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        del self.graph.node[:]
        self.graph.node.extend(reversed(kept))
        for index in reversed(range(len(self.graph.initializer))):
            if self.graph.initializer[index].name not in needed:
                del self.graph.initializer[index]
