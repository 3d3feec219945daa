find_library(MORTISE_ISAL isal REQUIRED)

# A web server is no bucket. This plugin follows redirects with cookies, keeps a reply
# open as a stream and reads ahead within the budget, for which it needs the kit's
# private headers.
mortise_add_bundled_plugin(http
  SOURCES attributes.cc fingerprints.cc opening.cc plugin.cc resource.cc stream.cc web_reader.cc
  LIBRARIES mortise_objects_private "${MORTISE_ISAL}")
