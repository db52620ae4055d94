"""scikit-learn's models and the boosting libraries', as their converters write them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm  # type: ignore[import-not-found]
import numpy as np
import onnx
import onnxmltools  # type: ignore[import-not-found]
import pandas  # type: ignore[import-untyped]
import skl2onnx  # type: ignore[import-not-found]
import xgboost  # type: ignore[import-not-found]
from onnxmltools.convert.common.data_types import FloatTensorType  # type: ignore[import-not-found]
from sklearn import (  # type: ignore[import-not-found]
    cluster,
    compose,
    decomposition,
    ensemble,
    impute,
    linear_model,
    neighbors,
    neural_network,
    pipeline,
    preprocessing,
    svm,
)

from .model import Model

FEATURES = 12
chain = pipeline.make_pipeline


def mixed() -> Any:
    numbers = chain(impute.SimpleImputer(), preprocessing.MinMaxScaler())
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = compose.make_column_transformer((numbers, ["age", "fare"]), (encoder, ["port"]))
    return chain(columns, ensemble.GradientBoostingClassifier(n_estimators=20))


# Each with what it learns: a number, one of two classes, one of three, or one of three names.
ESTIMATORS: dict[str, tuple[Callable[[], Any], str]] = {
    "logistic": (lambda: chain(preprocessing.StandardScaler(), linear_model.LogisticRegression()), "names"),
    "ridge": (lambda: chain(preprocessing.Normalizer(), linear_model.Ridge()), "number"),
    "forest": (lambda: ensemble.RandomForestClassifier(100, max_depth=10), "names"),
    "boosting": (ensemble.GradientBoostingRegressor, "number"),
    "svc": (lambda: svm.SVC(probability=True), "three"),
    "svr": (lambda: svm.SVR(kernel="poly"), "number"),
    "neighbours": (neighbors.KNeighborsRegressor, "number"),
    "perceptron": (lambda: neural_network.MLPClassifier(max_iter=20), "two"),
    "clusters": (lambda: chain(decomposition.PCA(4), cluster.KMeans(5)), "number"),
    "mixed": (mixed, "two"),
    "lightgbm": (lambda: lightgbm.LGBMClassifier(verbose=-1), "three"),
    "xgboost": (xgboost.XGBClassifier, "two"),
}


def converted(path: Path, name: str, is_tiny: bool) -> Model:
    random, (make, goal) = np.random.default_rng(0), ESTIMATORS[name]
    x, *samples = (random.standard_normal((rows, FEATURES), np.float32) for rows in (600, 50 if is_tiny else 2000, 1))
    number = x[:, 0] * x[:, 1] + np.sin(x[:, 2]) + x[:, 3]
    three = np.digitize(number, [-0.5, 0.5])
    y = {"number": number, "two": three // 2, "three": three, "names": np.array(["low", "même", "high"])[three]}[goal]
    if name == "mixed":
        tables = [table(part, ports) for part, ports in zip([x, *samples], ["SCQ", "SCQX", "C"], strict=True)]
        onnx.save(skl2onnx.to_onnx(make().fit(tables[0], y), tables[0][:1]), path)
        columns = [{key: np.array(it[key].tolist())[:, None] for key in it} for it in tables[1:]]
        return Model(path, [{**it, **{key: it[key].astype(np.float32) for key in ("age", "fare")}} for it in columns])
    if name in ("lightgbm", "xgboost"):
        convert = getattr(onnxmltools, f"convert_{name}")
        onnx.save(convert(make().fit(x, y), initial_types=[("X", FloatTensorType([None, FEATURES]))]), path)
        samples[0][::3, 1] = np.nan
    else:
        onnx.save(skl2onnx.to_onnx(make().fit(x, y), x[:1]), path)
    return Model(path, [{"X": sample} for sample in samples])


def table(x: Any, ports: str) -> Any:
    names = np.array(list(ports), object)[np.arange(len(x)) % len(ports)]
    return pandas.DataFrame({"age": np.where(x[:, 5] > 1, np.nan, x[:, 0]), "fare": x[:, 3], "port": names})
