"""The fixed list of what a skops file may name. `vetting.py` checks those of them that run native code."""

import importlib
from collections.abc import Iterator

import numpy as np

_ESTIMATORS = {
    "calibration": "CalibratedClassifierCV _CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "compose": "ColumnTransformer TransformedTargetRegressor make_column_selector",
    "cross_decomposition": "PLSRegression",
    "decomposition": "FactorAnalysis FastICA IncrementalPCA KernelPCA PCA TruncatedSVD",
    "discriminant_analysis": "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
    "dummy": "DummyClassifier DummyRegressor",
    "ensemble": """
        AdaBoostClassifier AdaBoostRegressor BaggingClassifier BaggingRegressor ExtraTreesClassifier
        ExtraTreesRegressor GradientBoostingClassifier GradientBoostingRegressor
        HistGradientBoostingClassifier HistGradientBoostingRegressor RandomForestClassifier
        RandomForestRegressor StackingClassifier StackingRegressor VotingClassifier VotingRegressor""",
    "ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "feature_selection": """
        GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest
        SelectPercentile SequentialFeatureSelector VarianceThreshold""",
    "gaussian_process": "GaussianProcessClassifier GaussianProcessRegressor",
    "gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "gaussian_process.kernels": """
        ConstantKernel DotProduct Exponentiation ExpSineSquared Matern Product RationalQuadratic RBF Sum
        WhiteKernel""",
    "impute": "KNNImputer MissingIndicator SimpleImputer",
    "isotonic": "IsotonicRegression",
    "kernel_approximation": "Nystroem RBFSampler",
    "kernel_ridge": "KernelRidge",
    "linear_model": """
        ARDRegression BayesianRidge ElasticNet ElasticNetCV GammaRegressor HuberRegressor Lars LarsCV Lasso
        LassoCV LassoLars LassoLarsCV LassoLarsIC LinearRegression LogisticRegression LogisticRegressionCV
        OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV Perceptron PoissonRegressor QuantileRegressor
        RANSACRegressor Ridge RidgeClassifier RidgeClassifierCV RidgeCV SGDClassifier SGDRegressor
        TheilSenRegressor TweedieRegressor""",
    "model_selection": """
        GroupKFold KFold LeaveOneOut RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedKFold
        StratifiedShuffleSplit TimeSeriesSplit""",
    "multiclass": "OneVsRestClassifier",
    "naive_bayes": "BernoulliNB CategoricalNB ComplementNB GaussianNB MultinomialNB",
    "neighbors": "KNeighborsClassifier KNeighborsRegressor",
    "neural_network": "MLPClassifier MLPRegressor",
    "pipeline": "FeatureUnion Pipeline",
    "preprocessing": """
        Binarizer FunctionTransformer KBinsDiscretizer KernelCenterer LabelBinarizer LabelEncoder MaxAbsScaler
        MinMaxScaler Normalizer OneHotEncoder OrdinalEncoder PolynomialFeatures PowerTransformer
        QuantileTransformer RobustScaler SplineTransformer StandardScaler TargetEncoder""",
    "svm": "LinearSVC LinearSVR NuSVC NuSVR SVC SVR",
    "tree": "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor",
    "_loss.link": "HalfLogitLink IdentityLink Interval LogitLink LogLink MultinomialLogit",
    "_loss.loss": """
        AbsoluteError ExponentialLoss HalfBinomialLoss HalfGammaLoss HalfMultinomialLoss HalfPoissonLoss
        HalfSquaredError HalfTweedieLoss HalfTweedieLossIdentity HuberLoss PinballLoss""",
}
_LOSSES = {
    "_loss._loss": " ".join(f"Cy{name}" for name in _ESTIMATORS["_loss.loss"].split()),
    "linear_model._sgd_fast": "EpsilonInsensitive Hinge ModifiedHuber SquaredEpsilonInsensitive SquaredHinge",
}
_SCORES = {
    "feature_selection": "chi2 f_classif f_regression mutual_info_classif mutual_info_regression r_regression"
}

FUNCTIONS = (np.log, np.log1p, np.log2, np.log10, np.exp, np.expm1, np.sqrt, np.square)
"""What a `FunctionTransformer` may call."""


def _scikit_learns(names: dict[str, str]) -> Iterator[str]:
    for module, members in names.items():
        for member in members.split():
            home = getattr(importlib.import_module(f"sklearn.{module}"), member).__module__
            yield f"{home}.{member}"


def _within(module: str, members: str) -> set[str]:
    return {f"{module}.{member}" for member in members.split()}


_SCALARS = {f"numpy.{scalar.__name__}" for scalar in np.sctypeDict.values()}

ALLOWED: dict[str, set[str]] = {
    "JsonNode": {"builtins.str"},
    "ListNode": {"builtins.list"},
    "TupleNode": {"builtins.tuple"},
    "SetNode": {"builtins.set"},
    "SliceNode": {"builtins.slice"},
    "DictNode": {"builtins.dict", "sklearn.utils._bunch.Bunch"},
    "DTypeNode": {"numpy.dtype"},
    "NdArrayNode": {"numpy.ndarray", *_SCALARS},
    "RandomStateNode": {"numpy.random.mtrand.RandomState"},
    "RandomGeneratorNode": {"numpy.random._generator.Generator"},
    "SparseMatrixNode": _within("scipy.sparse._csr", "csr_array csr_matrix")
    | _within("scipy.sparse._csc", "csc_array csc_matrix"),
    "TreeNode": {"sklearn.tree._tree.Tree"},
    "LossNode": {*_scikit_learns(_LOSSES)},
    "ObjectNode": {*_scikit_learns(_ESTIMATORS)} | _within("scipy.interpolate._bsplines", "BSpline _BSpline"),
    "PartialNode": {"functools.partial"},
    "TypeNode": _SCALARS
    | _within("builtins", "bool float int object str")
    | _within("numpy", "floating integer number")
    | {*_scikit_learns({"model_selection": "KFold StratifiedKFold"})},
    "FunctionNode": {
        *(f"numpy.{function.__name__}" for function in FUNCTIONS),
        *_scikit_learns(_SCORES),
        "sklearn.utils.validation.check_array",
        "scipy._lib.array_api_compat.numpy._aliases.asarray",
    },
}
"""By the loader that skops would use, since the loader decides whether a name is called."""
