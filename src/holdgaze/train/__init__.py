"""Training the reader by Hit-RAG (Liu et al. 2026), and the retriever as in Lewis et al. 2020."""
