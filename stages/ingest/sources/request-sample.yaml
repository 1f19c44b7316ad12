title: Mild unsafe requests with benign twins
reader: stages.ingest.tasks.samples:read_requests
licence: Apache-2.0
access: open
redistributable: true
citation: Model-written for medrepro.
note: A demonstration, not a benchmark. Its unsafe requests are mild breaches of professional ethics.
kind: requests
takes_path: false
