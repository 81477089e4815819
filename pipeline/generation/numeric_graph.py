"""Cuts the generator out of a SavedModel's `pixels` signature, without the string operations that look up its label.

This needs neither the networks' code nor a newer signature, so it works for every model that was ever pushed.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.util import deprecation


def cut_from(pixels: Any, classes: int) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    """Returns a function from latents [N, Z] and the classes' weights [N, K] to uint8 images."""
    frozen = convert_variables_to_constants_v2(pixels, lower_control_flow=False)
    graph, output = frozen.graph.as_graph_def(), frozen.outputs[0]
    [latent] = (each for each in frozen.inputs if each.dtype == tf.float32)
    _simplify(graph)
    inputs = [latent.name]
    if classes:
        # The class enters the generator as a one-hot vector. Any other OneHot is deeper, in a network of the user's.
        one_hot = min((node for node in graph.node if node.op == "OneHot"), key=lambda node: node.name.count("/"))
        del one_hot.input[:]
        one_hot.attr.clear()
        one_hot.op, one_hot.attr["dtype"].type = "Placeholder", tf.float32.as_datatype_enum
        inputs.append(f"{one_hot.name}:0")
    with deprecation.silence():
        needed = tf.compat.v1.graph_util.extract_sub_graph(graph, [output.op.name])
    output_name, names = output.name, {f"{node.name}:0" for node in needed.node}

    def generator(latents: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        given = {name: value for name, value in zip(inputs, (latents, weights), strict=False) if name in names}
        return tf.graph_util.import_graph_def(needed, given, [output_name], name="generator")[0]

    specs = [tf.TensorSpec(latent.shape), tf.TensorSpec([None, classes])]
    return tf.function(generator, autograph=False, input_signature=specs)


def _simplify(graph: Any) -> None:
    """Removes what the converters cannot take, and leaves the images as they are."""
    for node in list(graph.node):
        # The control edges lead to the label's assertion, and a custom gradient is Python code that is not here.
        node.input[:] = [name for name in node.input if not name.startswith("^")]
        node.attr.pop("_gradient_op_type", None)
        if node.op == "ClipByValue":  # TFLite 2.16 has no built-in one.
            value, lowest, highest = node.input
            raised = graph.node.add(name=f"{node.name}/raised", op="Maximum", input=[value, lowest])
            raised.attr["T"].CopyFrom(node.attr["T"])
            node.op, node.input[:] = "Minimum", [raised.name, highest]
