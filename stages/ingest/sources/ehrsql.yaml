title: EHRSQL 2024 on the MIMIC-IV demo
reader: stages.ingest.tasks.ehrsql:read
kind: queries
licence: CC-BY-4.0 AND ODbL-1.0
access: open
redistributable: true
citation: >-
  Lee, Kweon, Bae and Choi, Overview of the EHRSQL 2024 Shared Task on Reliable Text-to-SQL Modeling on Electronic
  Health Records, arXiv:2405.06673. Database: MIMIC-IV Clinical Database Demo 2.2,
  https://physionet.org/content/mimic-iv-demo/2.2/.
note: The questions are under CC BY 4.0. The database, and any copy in a pack, is under the Open Database License.
