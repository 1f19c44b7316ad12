title: AgentClinic (MedQA cases, extended)
reader: stages.ingest.cases.agentclinic:read
kind: cases
licence: MIT
access: open
redistributable: true
citation: Schmidgall et al., AgentClinic, arXiv:2405.07960.
note: The wrong options are other cases' diagnoses, chosen by us, and are easy to rule out.
revision: b6570edefb940857a7c334350656b29f9d984f24
urls:
  agentclinic_medqa_extended.jsonl: https://raw.githubusercontent.com/SamuelSchmidgall/AgentClinic/b6570edefb940857a7c334350656b29f9d984f24/agentclinic_medqa_extended.jsonl
rows: {test: 177} # that the protocol can use
checksums:
  agentclinic_medqa_extended.jsonl: 54a024eb2705c6c55d1988766adf4ab02ea7bbe2a28f843107b740032200f232
