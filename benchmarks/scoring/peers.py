"""Each way to score a model, on one thread.

`build` leaves its work in a folder, from which a later process makes the scorer.
`batch` returns a function of no arguments, with the rows already in the peer's own form.
`row_call` describes the native function that scores one row, for `latency.c`.
"""

import ctypes
import os
import pickle
import subprocess
from typing import NamedTuple

import numpy as np

import treeport


class RowCall(NamedTuple):
    loop: str
    """The function of `latency.c` that knows this peer's signature."""
    function: object
    rows: np.ndarray
    handle: object = None


class Peer:
    libraries = ("lightgbm", "xgboost", "sklearn", "catboost")
    builds_slowly = False

    def __init__(self, subject, folder):
        self.subject, self.folder = subject, folder

    @classmethod
    def takes(cls, subject):
        return subject.library in cls.libraries

    def build(self):
        pass

    def row_call(self):
        return None


class Treeport(Peer):
    def compiled(self, threads=1):
        os.environ["TREEPORT_CACHE"] = str(self.folder)
        return treeport.compile(self.subject.source, input_type="float32", threads=threads)

    def build(self):
        self.compiled()

    def batch(self, threads=1):
        fast = self.compiled(threads)
        predict = fast.predict if fast.classes is None else fast.predict_proba
        return lambda: predict(self.subject.rows)

    def row_call(self):
        self.fast = self.compiled()
        return RowCall("treeport_rows", self.fast._library.model_score, self.subject.rows)


class Library(Peer):
    """The library that trained the model."""

    def batch(self):
        source, rows = self.subject.source, self.subject.rows
        match self.subject.library:
            case "lightgbm":
                return lambda: source.predict(rows, num_threads=1)
            case "xgboost":
                source.set_param("nthread", 1)
                return lambda: source.inplace_predict(rows)
            case "catboost":
                from catboost import Pool

                pool = Pool(rows)
                return lambda: source.predict(pool, thread_count=1)
        predict = getattr(source, "predict_proba", source.predict)
        return lambda: predict(rows)

    def row_call(self):
        if self.subject.library != "lightgbm":
            return None
        from lightgbm.basic import _LIB

        rows, config = self.subject.rows, ctypes.c_void_p()
        normal, first_tree, all_trees, float32 = 0, 0, -1, 0
        _LIB.LGBM_BoosterPredictForMatSingleRowFastInit(
            self.subject.source._handle,
            *(normal, first_tree, all_trees, float32, rows.shape[1]),
            b"num_threads=1",
            ctypes.byref(config),
        )
        return RowCall("lightgbm_rows", _LIB.LGBM_BoosterPredictForMatSingleRowFast, rows, config)


class CatBoostCpp(Peer):
    """CatBoost's own C++ export, since its wheel has no C interface."""

    libraries = ("catboost",)
    builds_slowly = True
    _ENTRY = """
    extern "C" void score(const float *row, double *out) {
        static std::vector<float> features(%d);
        features.assign(row, row + features.size());
        *out = ApplyCatboostModel(features);
    }"""

    def build(self):
        source = self.folder / "model.cpp"
        self.subject.source.save_model(str(source), format="cpp")
        source.write_text(source.read_text() + self._ENTRY % self.subject.rows.shape[1])
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["g++", *flags, source, "-o", self.folder / "model.so"], check=True)

    def batch(self):
        return None

    def row_call(self):
        function = ctypes.CDLL(self.folder / "model.so").score
        return RowCall("treeport_rows", function, self.subject.rows)


class Lleaves(Peer):
    libraries = ("lightgbm",)
    builds_slowly = True

    def build(self):
        self.subject.source.save_model(self.folder / "model.txt")
        self._load()

    def _load(self):
        import lleaves

        self.model = lleaves.Model(model_file=str(self.folder / "model.txt"))
        self.model.compile(cache=str(self.folder / "model.o"))

    def batch(self):
        self._load()
        rows = self.subject.rows.astype(np.float64)
        return lambda: self.model.predict(rows, n_jobs=1)

    def row_call(self):
        rows = self.subject.rows.astype(np.float64)
        return RowCall("lleaves_rows", self.model._c_entry_func, rows)


class Tl2cgen(Peer):
    libraries = ("lightgbm", "xgboost", "sklearn")
    builds_slowly = True

    def build(self):
        import tl2cgen
        import treelite

        model = {
            "lightgbm": treelite.frontend.from_lightgbm,
            "xgboost": treelite.frontend.from_xgboost,
            "sklearn": treelite.sklearn.import_model,
        }[self.subject.library](self.subject.source)
        # In one file, a large model takes the compiler hours.
        params = {"parallel_comp": 50, "quantize": 1}
        tl2cgen.export_lib(model, "gcc", self.folder / "model.so", params, nthread=1)

    def batch(self):
        import tl2cgen

        self.predictor = tl2cgen.Predictor(self.folder / "model.so", nthread=1)
        matrix = tl2cgen.DMatrix(self.subject.rows.astype(self.predictor.threshold_type))
        return lambda: self.predictor.predict(matrix)

    def row_call(self):
        kind = self.predictor.threshold_type
        function = ctypes.CDLL(self.folder / "model.so").predict
        return RowCall(f"tl2cgen_{kind}_rows", function, self.subject.rows)


class Onnxruntime(Peer):
    def build(self):
        source, path = self.subject.source, self.folder / "model.onnx"
        if self.subject.library == "catboost":
            source.save_model(str(path), format="onnx")
        else:
            path.write_bytes(self._converted().SerializeToString())

    def _converted(self):
        import onnxmltools
        import skl2onnx

        source, rows = self.subject.source, self.subject.rows
        types = [
            ("X", onnxmltools.convert.common.data_types.FloatTensorType([None, rows.shape[1]]))
        ]
        if self.subject.library == "lightgbm":
            return onnxmltools.convert_lightgbm(source, initial_types=types, zipmap=False)
        if self.subject.library == "xgboost":
            return onnxmltools.convert_xgboost(source, initial_types=types)
        options = {"zipmap": False} if hasattr(source, "predict_proba") else None
        return skl2onnx.to_onnx(source, rows[:1], options=options)

    def batch(self):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(self.folder / "model.onnx", options)
        inputs = {session.get_inputs()[0].name: self.subject.rows}
        return lambda: session.run(None, inputs)[-1]


class Daal4py(Peer):
    """It reads scikit-learn's forests through treelite, and then gives the second class's share."""

    @classmethod
    def takes(cls, subject):
        """It fails on LightGBM's sets of categories."""
        return (
            subject.library != "lightgbm"
            or "cat_threshold=" not in subject.source.model_to_string()
        )

    def build(self):
        import daal4py
        import treelite

        source = self.subject.source
        if self.subject.library == "sklearn":
            source = treelite.sklearn.import_model(source)
        (self.folder / "model.pickle").write_bytes(pickle.dumps(daal4py.mb.convert_model(source)))

    def batch(self):
        import daal4py

        daal4py.daalinit(1)
        model = pickle.loads((self.folder / "model.pickle").read_bytes())
        predict = getattr(model, "predict_proba", model.predict)
        return lambda: predict(self.subject.rows)


class Ydf(Peer):
    libraries = ("sklearn",)

    def build(self):
        import ydf

        ydf.from_sklearn(self.subject.source).save(str(self.folder / "model"))

    def batch(self):
        import ydf

        model = ydf.load_model(str(self.folder / "model"))
        return lambda: model.predict({"features": self.subject.rows}, num_threads=1)


PEERS = {
    "treeport": Treeport,
    "library": Library,
    "onnxruntime": Onnxruntime,
    "daal4py": Daal4py,
    "ydf": Ydf,
    "lleaves": Lleaves,
    "tl2cgen": Tl2cgen,
    "catboost-c++": CatBoostCpp,
}
