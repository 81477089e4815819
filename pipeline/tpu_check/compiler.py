"""Runs in the compiler's own environment: reads an XLA program, and prints what the TPU compiler makes of it.

It uses private parts of jaxlib, which is why requirements.txt pins it.
"""

import json
import re
import sys
from typing import Any


def stable_hlo(hlo: bytes) -> Any:
    """A program that TensorFlow lowered, as a module that JAX's compilers take. Call it in an MLIR context."""
    from jax._src.lib import _jax
    from jax._src.lib.mlir import ir

    module = ir.Module.parse(_jax.mlir.hlo_to_stablehlo(hlo))
    copies: list[Any] = []

    def collect(operation: Any) -> Any:
        if operation.name == "mhlo.copy":
            copies.append(operation)
        return ir.WalkResult.ADVANCE

    module.operation.walk(collect)
    for copy in copies:  # StableHLO has no such operation, and it changes no value.
        copy.results[0].replace_all_uses_with(copy.operands[0])
        copy.erase()
    return module


def compiled(hlo: bytes, topology: str, replicas: int) -> dict[str, Any]:
    from jax._src import compiler
    from jax._src.interpreters import mlir
    from jax._src.lib import xla_client
    from jax.experimental import topologies

    devices = topologies.get_topology_desc(topology, "tpu").devices[:replicas]
    with mlir.make_ir_context():
        options = compiler.get_compile_options(replicas, 1, [[device.id] for device in devices])
        program = devices[0].client.compile(stable_hlo(hlo), xla_client.DeviceList(tuple(devices)), options)
    memory = program.get_compiled_memory_stats()
    parts = (getattr(memory, f"{part}_size_in_bytes") for part in ("argument", "output", "temp", "generated_code"))
    text = program.hlo_modules()[0].to_string()
    return {"bytes": sum(parts) - memory.alias_size_in_bytes, "reductions": len(re.findall(r" all-reduce\(", text))}


if __name__ == "__main__":
    try:
        result = compiled(sys.stdin.buffer.read(), sys.argv[1], int(sys.argv[2]))
    except RuntimeError as error:
        result = {"error": str(error).strip().partition("\n")[0][:400]}
    print(json.dumps(result))
