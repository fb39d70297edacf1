CREATE TABLE customers (id TEXT PRIMARY KEY, name TEXT NOT NULL, tier TEXT NOT NULL);
INSERT INTO customers VALUES ('c-7', 'Harbour Café', 'gold'), ('c-8', 'Quay Books', 'standard');
