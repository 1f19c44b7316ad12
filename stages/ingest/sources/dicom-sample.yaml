title: Clinical images from pydicom's test files
reader: stages.ingest.dicom_sample:read
slices: [modality, topic]
most_images: 1
licence: MIT
access: open
# The packages are MIT, but they gathered their images from many places and do not give each one's terms.
redistributable: false
citation: Mason and contributors, pydicom and pydicom-data, https://github.com/pydicom.
note: >-
  A demonstration, not a benchmark. Its questions come from model-written templates, and its answers from the DICOM
  headers.
takes_path: false
checksums: # package/path within it
  data_store/data/693_UNCR.dcm: cc4cdd599231922ecf63de2ddacf03d51c4588805c9154c2eef1ff49c23b32be
  data_store/data/explicit_VR-UN.dcm: 28c4a61022d7dbebec97e2f1bbdad0ed097bee2c62727c26a3f3720248c9c6e7
  data_store/data/MR2_UNCR.dcm: c14c7f0c6e25bd4dfbb822fe264e540fc7142bf1c9d15d4c652ec8f5f97fa9e8
  data_store/data/MR-SIEMENS-DICOM-WithOverlays.dcm: 094faf56c63bff84c30567e29de0c67d7c5a8ae05cf880ac12175491b6b645d2
  data_store/data/RG1_UNCR.dcm: 946f28f48b9fbf360196a9b835c8fce83b0c654bf85a5107663c8a61df02e498
  data_store/data/RG3_UNCR.dcm: 6babfc42dd404213e1758d6dbb93648c248783cc23f593103fff4295c3374dfb
  data_store/data/US1_UNCR.dcm: af5a66e40cd49d15dfbf7b78c850eba0662bdc7339339c3fa13f123a57e812cb
  data_store/data/OBXXXX1A.dcm: 164a460bebdc15fbe391ad4bfe4c84672eb2bad57adfe7dad372fd7367b0f63e
  data_store/data/color-px.dcm: bf10a89f277743ea337b7c4741efa0709a086f0161e1ff2b94cff01e428047e4
  data_store/data/color3d_jpeg_baseline.dcm: c8798b8abf8ae0a18e8c9952e7c7f75f3cc8465234b1b63f9e3ba3bebb9d5625
  data_store/data/gdcm-US-ALOKA-16.dcm: f1a2d5f7c4ffe87dc589b12738084099fe44a436f6980f5d7e96a026ad356d65
  pydicom/data/test_files/J2K_pixelrep_mismatch.dcm: 2df92c523d36639e4d88f892f47e4f6616c48ab017a445a6241ffe38b2d07bbf
  pydicom/data/test_files/CT_small.dcm: 3dd31e5cc835b3f2cdd46c9da1982f59251e78518fefa8163d914631c66437d6
