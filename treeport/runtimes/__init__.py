"""Run an export on the real thing: interpreter, compiler, emulator, database, onnxruntime."""
