import jax
import pytest

from saim2_jax.methods.pretraining import Pretraining
from saim2_jax.methods.saim2 import Saim2


@pytest.mark.parametrize("like", [Saim2(), Saim2().pretraining()], ids=["method", "stage"])
def test_jit_never_takes_one_class_for_another_with_the_same_fields(like):
    def subclass(number):
        return type("Mine", (type(like),), {"number": number}, kw_only=True)(**vars(like))

    # Left to JAX, about a fifth of these get an earlier one's trace.
    traced = jax.jit(lambda node: jax.numpy.zeros(node.number))
    assert [traced.eval_shape(subclass(n)).size for n in range(150)] == list(range(150))


def test_a_stage_comes_through_jit_whole():
    stage = Saim2().pretraining()
    after = jax.jit(lambda stage: stage.replace(learning_rate=2.0))(stage)
    assert isinstance(after, Pretraining) and after.steps == stage.steps
    assert (after.learning_rate, after.batch_size) == (2, stage.batch_size)
