"""Questions about flat netlists, answered by the bitwuzla solver and by ABC."""

from hwgen.proof.induction import Result, prove_never
from hwgen.proof.model_checker import prove_unreachable
from hwgen.proof.reaching import Answer, reach
from hwgen.proof.sampling import Solutions, solutions

__all__ = [
    "Answer",
    "Result",
    "Solutions",
    "prove_never",
    "prove_unreachable",
    "reach",
    "solutions",
]
