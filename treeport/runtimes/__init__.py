"""Run an export on its real interpreter, compiler, emulator, database or onnxruntime."""
