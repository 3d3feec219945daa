find_library(MORTISE_ISAL isal REQUIRED)

mortise_add_bundled_plugin(http
  SOURCES attributes.cc fingerprints.cc opening.cc plugin.cc resource.cc stream.cc web_reader.cc
  LIBRARIES mortise_cloud "${MORTISE_ISAL}")
