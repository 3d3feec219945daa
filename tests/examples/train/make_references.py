"""Prints references.json: TensorFlow's learning rates, and Keras's updates.

python make_references.py > references.json
"""

import json
from typing import Any

import keras
import numpy as np
import tensorflow as tf

STEPS = [0, 1, 7, 19, 20, 21, 39, 40, 41, 59, 60, 61, 100, 139, 140, 141, 333]
DECAY = {"learning_rate": 0.1, "decay_steps": 20}
RESTARTS = {"learning_rate": 0.1, "first_decay_steps": 20}
WAVES = {"num_periods": 2.25, "alpha": 0.1, "beta": 0.02}

train = tf.compat.v1.train
FUNCTIONS = {
    "exponential": train.exponential_decay,
    "piecewise_constant": train.piecewise_constant_decay,
    "polynomial": train.polynomial_decay,
    "natural_exp": train.natural_exp_decay,
    "inverse_time": train.inverse_time_decay,
    "cosine": train.cosine_decay,
    "cosine_restarts": train.cosine_decay_restarts,
    "linear_cosine": train.linear_cosine_decay,
    "noisy_linear_cosine": train.noisy_linear_cosine_decay,
}


def recipe(kind: str, parameters: dict[str, Any]) -> str:
    def spell(value: Any) -> str:
        items = value if isinstance(value, list) else [value]
        return "/".join(json.dumps(item) for item in items)

    items = ",".join(f"{name}={spell(value)}" for name, value in parameters.items())
    return f"{kind}:{items}" if items else kind


def rate(kind: str, parameters: dict[str, Any], step: int) -> float:
    name = "x" if kind == "piecewise_constant" else "global_step"
    return float(FUNCTIONS[kind](**parameters, **{name: tf.constant(step)})())


def schedule(kind: str, **parameters: Any) -> dict[str, Any]:
    rates = [float(f"{rate(kind, parameters, step):.8g}") for step in STEPS]
    return {"recipe": recipe(kind, parameters), "rates": rates}


def noise(step: int, **parameters: Any) -> dict[str, Any]:
    kind = "noisy_linear_cosine"
    draws = [rate(kind, parameters, step) for _ in range(10_000)]
    return {
        "recipe": recipe(kind, parameters),
        "step": step,
        "mean": np.mean(draws),
        "deviation": np.std(draws),
    }


random = np.random.default_rng(1)
WEIGHTS = random.normal(size=5).round(3)
# Adam's epsilon matters for the small gradients, and for the one that is zero.
GRADIENTS = random.normal(size=(6, 5)).round(3) * [1, 64, 2**-10, 2**-20, 0]
RATES = [0.5, 0.25, 0.25, 0.125, 0.375, 0.0625]


def optimizer(kind: str, **parameters: Any) -> dict[str, Any]:
    made = {"sgd": keras.optimizers.SGD, "adam": keras.optimizers.Adam}[kind](
        **parameters
    )
    weights = keras.Variable(WEIGHTS, dtype="float64")
    history = []
    for step_rate, gradient in zip(RATES, GRADIENTS):
        made.learning_rate = step_rate
        made.apply([tf.constant(gradient)], [weights])
        history.append(weights.numpy().tolist())
    # Keras rounds the betas and the momentum to float32, even for these weights.
    rounded = [getattr(made, name, 0) for name in ("momentum", "beta_1", "beta_2")]
    exact = all(float(np.float32(value)) == value for value in rounded)
    return {"recipe": recipe(kind, parameters), "exact": exact, "weights": history}


tf.random.set_seed(1)
references = {
    "steps": [STEPS],
    "schedules": [
        *(
            schedule(kind, **DECAY, decay_rate=0.8, **more)
            for kind in ("exponential", "natural_exp", "inverse_time")
            for more in ({}, {"staircase": True})
        ),
        schedule(
            "piecewise_constant", boundaries=[0, 20, 60], values=[0.01, 0.1, 0.05, 0.02]
        ),
        schedule("polynomial", **DECAY),
        schedule("polynomial", **DECAY, cycle=True),
        schedule("polynomial", **DECAY, end_learning_rate=0.01, power=2.5),
        schedule("polynomial", **DECAY, end_learning_rate=0.2, power=0.5, cycle=True),
        schedule("cosine", **DECAY),
        schedule("cosine", **DECAY, alpha=0.25),
        schedule("cosine_restarts", **RESTARTS),
        schedule("cosine_restarts", **RESTARTS, t_mul=1.0, m_mul=0.5),
        schedule("cosine_restarts", **RESTARTS, t_mul=1.5, m_mul=0.75, alpha=0.1),
        schedule("linear_cosine", **DECAY),
        schedule("linear_cosine", **DECAY, **WAVES),
        schedule("noisy_linear_cosine", **DECAY, initial_variance=0.0),
        schedule("noisy_linear_cosine", **DECAY, **WAVES, initial_variance=0.0),
    ],
    "noise": [
        noise(7, **DECAY),
        noise(50, **DECAY, **WAVES, initial_variance=0.25, variance_decay=1.5),
    ],
    "start": [WEIGHTS.tolist()],
    "updates": [
        {"rate": step_rate, "gradient": gradient.tolist()}
        for step_rate, gradient in zip(RATES, GRADIENTS)
    ],
    "optimizers": [
        optimizer("sgd"),
        optimizer("sgd", momentum=0.9),
        optimizer("sgd", momentum=0.75, nesterov=True),
        optimizer("adam"),
        optimizer("adam", beta_1=0.5, beta_2=0.75, epsilon=0.001),
        optimizer("adam", beta_1=0.0, beta_2=0.0),
    ],
}

# One item to a line.
sections = (
    f'"{name}": [\n' + ",\n".join(json.dumps(item) for item in items) + "]"
    for name, items in references.items()
)
print("{" + ",\n".join(sections) + "}")
