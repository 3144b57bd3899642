"""One file per container, each giving named columns of cells as they were saved."""
