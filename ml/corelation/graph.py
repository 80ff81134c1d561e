"""The relation step (equation 7): each likely code attends to every major code.

Shapes: K codes, A major codes, H heads, T edge types, E the width of a head, W the model's width.
"""

import torch
from torch import Tensor, nn

SELF_LOOP = 0


class RelationGraph(nn.Module):
    def __init__(self, width: int, heads: int, edge_types: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.skip = nn.Linear(width, width, bias=False)
        self.edges_THE = nn.Parameter(torch.randn(edge_types, heads, width // heads) * 0.1)
        # The step starts out close to leaving a code as it is.
        nn.init.eye_(self.skip.weight)
        nn.init.normal_(self.value.weight, std=0.01)

    def forward(self, codes_KW: Tensor, majors_AW: Tensor, types_KA: Tensor) -> tuple[Tensor, Tensor]:
        """The codes after the step, and the attention that each paid to each major code."""
        query_HKE = self._split(self.query(codes_KW))
        edges_HTE = self.edges_THE.transpose(0, 1)
        # Column 0 is the code itself. An edge's vector depends only on its type, so it is scored once for
        # each type and looked up, and no tensor holds a vector for each edge.
        types_HKA = nn.functional.pad(types_KA, (1, 0), value=SELF_LOOP).expand(self.heads, -1, -1)
        own_HK1 = (query_HKE * self._split(self.key(codes_KW))).sum(-1, keepdim=True)
        scores_HKA = torch.cat([own_HK1, query_HKE @ self._split(self.key(majors_AW)).mT], -1)
        by_type_HKT = query_HKE @ edges_HTE.mT
        scores_HKA = scores_HKA + by_type_HKT.gather(-1, types_HKA)
        attention_HKA = (scores_HKA / query_HKE.shape[-1] ** 0.5).softmax(-1)

        message_HKE = (
            attention_HKA[..., :1] * self._split(self.value(codes_KW))
            + attention_HKA[..., 1:] @ self._split(self.value(majors_AW))
            + torch.zeros_like(by_type_HKT).scatter_add(-1, types_HKA, attention_HKA) @ edges_HTE
        )
        return self.skip(codes_KW) + message_HKE.transpose(0, 1).flatten(1), attention_HKA[..., 1:].mean(0)

    def _split(self, vectors_NW: Tensor) -> Tensor:
        return vectors_NW.unflatten(-1, (self.heads, -1)).transpose(0, 1)
