"""What sentence-transformers makes of some texts."""

import json
import sys

from sentence_transformers import CrossEncoder, SentenceTransformer
from torch.nn import Sigmoid

request = json.loads(sys.argv[1])
texts = request["texts"]
vectors = {repo: SentenceTransformer(repo).encode(texts).tolist() for repo in request["embedders"]}
pairs = [(request["query"], text) for text in texts]
scores = CrossEncoder(request["ranker"]).predict(pairs, activation_fn=Sigmoid()).tolist()
# Its own way of saving differs from that of the published models.
SentenceTransformer(request["embedders"][0]).save(request["save_to"])
print(json.dumps({"vectors": vectors, "scores": scores}))
