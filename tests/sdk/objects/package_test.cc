// What find_package says about the kit on a machine without libcurl or OpenSSL.

#include "support/testing.h"

namespace mortise::objects {
namespace {

TEST(KitPackage, OnlyTheHttpClientNeedsLibcurlAndOpenSsl) {
  const TempDir project;
  const auto configure = [&](std::string_view component) {
    Put(project / "CMakeLists.txt",
        Cat("cmake_minimum_required(VERSION 3.22)\nproject(shelf CXX)\n"
            "find_package(Mortise 1 REQUIRED COMPONENTS ",
            component, ")\n"));
    return RunProgram({"cmake", "-S", project.path(), "-B", project / "build",
                       "-DCMAKE_PREFIX_PATH=" + Built(""),
                       "-DCMAKE_DISABLE_FIND_PACKAGE_CURL=ON",
                       "-DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON"});
  };
  const Outcome whole = configure("objects");
  EXPECT_EQ(whole.status, 1);
  EXPECT_THAT(whole.err,
              AllOf(HasSubstr("libcurl4-openssl-dev"), HasSubstr("libssl-dev"),
                    Not(HasSubstr("absl"))));
  const Outcome blocking = configure("objects_blocking");
  EXPECT_EQ(blocking.status, 0) << blocking.err;
}

}  // namespace
}  // namespace mortise::objects
