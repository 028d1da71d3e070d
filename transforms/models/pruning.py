"""Cutting a grown tree back, and giving its nodes their scores."""

import numpy as np

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.models.forest import Forest, Node
from liftmark.transforms.models.growing import Grown


def pruned(tree: Grown, leaf_cost: float, root_cost: float) -> tuple[Grown, Array]:
    """The subtree of least deviance when each leaf adds this cost (Breiman et al., 1984).

    Unlike impurity, deviance values a split among unlikely customers as much as one among likely
    ones. One leaf ranks nobody, so the root's split has a cost of its own. Also gives, for each
    node of `tree`, the node of the subtree at which its rows now end.
    """
    shares = np.where(tree.totals > 0, tree.totals / tree.totals.sum(axis=1, keepdims=True), 1)
    costs = (leaf_cost - 2 * (tree.totals * np.log(shares)).sum(axis=1)).tolist()
    stays_split = [False] * len(costs)
    for place in reversed(range(len(costs))):
        if child := tree.nodes[place].first_child:
            below = costs[child] + costs[child + 1]
            stays_split[place] = below - (0 if place else leaf_cost - root_cost) < costs[place]
            costs[place] = min(below, costs[place])

    kept, nodes, ends = [0], [], np.zeros(len(costs), np.int64)
    for place, node in enumerate(tree.nodes):
        is_kept = kept[ends[place]] == place
        child = node.first_child
        if is_kept and stays_split[place]:
            nodes.append(node._replace(first_child=len(kept)))
            ends[child : child + 2] = len(kept), len(kept) + 1
            kept += [child, child + 1]
            continue
        if is_kept:
            nodes.append(Node(0))
        if child:
            ends[child : child + 2] = ends[place]
    return Grown(nodes, tree.totals[kept]), ends


def shrunk_scores(tree: Grown, shrinkage: Array) -> Array:
    """Each node's score, for each of several shrinkages.

    A step from parent to child counts for less, the less weight the parent has beside the
    shrinkage: hierarchical shrinkage (Agarwal et al., 2022).
    """
    weights = tree.totals.sum(axis=1)
    shares = tree.totals[:, 1] / weights
    scores = np.full((len(shares), len(shrinkage)), shares[0])
    for place, node in enumerate(tree.nodes):
        if child := node.first_child:
            steps = shares[child : child + 2, None] - shares[place]
            scores[child : child + 2] = scores[place] + steps / (1 + shrinkage / weights[place])
    return np.asarray(scores.T.clip(0, 1))


def leaves(nodes: list[Node], values: Array) -> Array:
    """The number of the node at which each customer ends."""
    numbered = [node._replace(value=place) for place, node in enumerate(nodes)]
    return Forest.of([numbered]).sums(values).astype(np.int64)
