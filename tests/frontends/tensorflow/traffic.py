"""What the stores of this process have sent."""

import mortise.tensorflow


def requests(root):
    return mortise.tensorflow.counters().get(f"{root.partition(':')[0]}.requests", 0)
