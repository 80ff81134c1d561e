"""The relation step (equation 7): each likely code attends to every major code.

Shapes: B notes, K codes, A major codes, H heads, T edge types, E the width of a head, W the model's width.
"""

import torch
from torch import Tensor, nn

from ml.corelation.codebook import NO_EDGE, SELF_LOOP
from ml.corelation.settings import Settings


class RelationGraph(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width, self.heads = settings.width, settings.graph_heads
        self.query, self.key, self.value, self.skip = (nn.Linear(width, width) for _ in range(4))
        self.edge_types = nn.Embedding(NO_EDGE, settings.edge_width)
        self.edge = nn.Linear(settings.edge_width, width, bias=False)

    def forward(
        self, codes_BKW: Tensor, majors_BAW: Tensor, types_BKA: Tensor, presence_BA: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The codes after the step, and the attention that each paid to each major code.

        `presence_BA` adds to the scores of the major codes.
        """
        query_BHKE = self._split(self.query(codes_BKW))
        query_BHKE = query_BHKE / query_BHKE.shape[-1] ** 0.5
        edges_HTE = self._split(self.edge(self.edge_types.weight))
        # Column 0 is the code itself. An edge's vector depends only on its type, so it is scored once for
        # each type and looked up, and no tensor holds a vector for each edge.
        types_BHKA = nn.functional.pad(types_BKA.long(), (1, 0), value=SELF_LOOP)[:, None].expand(
            -1, self.heads, -1, -1
        )
        by_type_BHKT = nn.functional.pad(query_BHKE @ edges_HTE.mT, (0, 1), value=-torch.inf)
        own_BHK1 = (query_BHKE * self._split(self.key(codes_BKW))).sum(-1, keepdim=True)
        others_BHKA = query_BHKE @ self._split(self.key(majors_BAW)).mT + presence_BA[:, None, None]
        attention_BHKA = (torch.cat([own_BHK1, others_BHKA], -1) + by_type_BHKT.gather(-1, types_BHKA)).softmax(-1)

        for_type_BHKT = attention_BHKA.new_zeros(by_type_BHKT.shape).scatter_add(-1, types_BHKA, attention_BHKA)
        to_self_BHK1, to_majors_BHKA = attention_BHKA.split([1, majors_BAW.shape[1]], -1)
        message_BHKE = (
            to_self_BHK1 * self._split(self.value(codes_BKW))
            + to_majors_BHKA @ self._split(self.value(majors_BAW))
            + for_type_BHKT[..., :NO_EDGE] @ edges_HTE
        )
        return self.skip(codes_BKW) + message_BHKE.transpose(1, 2).flatten(2), to_majors_BHKA.detach().mean(1)

    def _split(self, vectors: Tensor) -> Tensor:
        return vectors.unflatten(-1, (self.heads, -1)).transpose(-2, -3)
