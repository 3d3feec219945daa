#include "suites/device/oracle.h"

#include <dlfcn.h>

#include <filesystem>

#include "suites/device/bench.h"

namespace mortise::conformance {

absl::StatusOr<std::string> FindReference() {
  // The address of a function might be that of a stub in this program.
  uint64_t count = 0;
  Dl_info library{};
  dladdr(mortise_host_options(&count), &library);
  std::error_code unreadable;
  const std::filesystem::path file =
      std::filesystem::canonical(library.dli_fname ? library.dli_fname : "",
                                 unreadable)
          .parent_path() /
      "mortise" / "reference.so";
  if (std::filesystem::exists(file, unreadable)) return file.string();
  return Error(MORTISE_NOT_FOUND,
               "a device is checked against the bundled reference plugin, and ",
               file.string(), " is missing; build or install it");
}

const Host& Oracle::host() {
  if (!host_) {
    constexpr std::string_view kStep = "loading the reference plugin";
    host_.emplace(Must(Host::Create(), kStep));
    Must(host_->Load(Must(FindReference(), kStep)), kStep);
    for (const std::string& library : libraries_) {
      Must(host_->Load(library), Cat("loading ", library, " for its ops"));
    }
  }
  return *host_;
}

const Place& Oracle::place() {
  if (!place_.get()) {
    place_ = Must(host().OpenPlace({}, "reference:0"),
                  "opening the reference plugin");
  }
  return place_;
}

absl::StatusOr<std::vector<Array>> Oracle::Try(const Example& example) {
  constexpr std::string_view kStep = "moving an operand of the reference's";
  const Signature& signature = example.signature;
  MORTISE_ASSIGN_OR_RETURN(
      const std::vector<Tensor> outputs,
      place().Execute({}, signature.op,
                      CreateAll(place(), example.inputs, kStep),
                      signature.outputs.size()));
  return ReadAll(outputs, kStep);
}

std::vector<Array> Oracle::Run(const Example& example) {
  return Must(Try(example),
              Cat("the reference's ", Describe(example.signature)));
}

std::vector<Tensor> CreateAll(const Place& place,
                              const std::vector<Array>& arrays,
                              std::string_view step) {
  std::vector<Tensor> tensors;
  tensors.reserve(arrays.size());
  for (const Array& array : arrays) {
    tensors.push_back(Must(array.CreateOn({}, place), step));
  }
  return tensors;
}

std::vector<Array> ReadAll(const std::vector<Tensor>& tensors,
                           std::string_view step) {
  std::vector<Array> arrays;
  arrays.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    arrays.push_back(Must(Array::Read({}, tensor), step));
  }
  return arrays;
}

}  // namespace mortise::conformance
