find_package(libssh 0.10 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

mortise_add_bundled_plugin(sftp
  SOURCES attributes.cc backlog.cc cursor.cc open_file.cc plugin.cc protocol.cc reader.cc
          server.cc session.cc writer.cc
          ssh/agent.cc ssh/channel.cc ssh/client.cc ssh/known_hosts.cc ssh/login.cc
          ssh/settings.cc ssh/socket.cc
  LIBRARIES Mortise::sdk ssh OpenSSL::Crypto)
target_include_directories(mortise_plugin_sftp PRIVATE .)
