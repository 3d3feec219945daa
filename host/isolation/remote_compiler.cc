#include "isolation/remote_compiler.h"

#include <algorithm>

#include "internal/donation.h"
#include "isolation/remote_memory.h"

namespace mortise::host {
namespace {

// Copies bytes into a new blob in the device's peer.
absl::StatusOr<SharedObject> UploadBlob(const Context& context,
                                        const RemoteObject& device,
                                        std::string_view bytes) {
  MORTISE_ASSIGN_OR_RETURN(
      SharedObject blob,
      device.Make(context, Verb::kNewBlob, std::tuple(bytes.size())));
  for (size_t start = 0; start < bytes.size(); start += kWindowSize) {
    Bulk bulk{.upload = bytes.substr(start, kWindowSize)};
    MORTISE_RETURN_IF_ERROR(blob->Call(context, Verb::kAppendToBlob,
                                       std::tuple(start, bulk.upload.size()),
                                       std::tie(), &bulk));
  }
  return blob;
}

// The result grows as the bytes come, so a false size costs no more memory than
// the peer has sent.
absl::StatusOr<std::string> DownloadBlob(const Context& context,
                                         const RemoteObject& blob,
                                         uint64_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    const size_t start = bytes.size();
    const size_t count = std::min(size - start, kWindowSize);
    bytes.resize(start + count);
    Bulk bulk{.download = std::span(bytes).subspan(start)};
    MORTISE_RETURN_IF_ERROR(blob.Call(
        context, Verb::kReadBlob, std::tie(start, count), std::tie(), &bulk));
    if (bulk.downloaded != count) return blob.peer().Reject();
  }
  return bytes;
}

absl::StatusOr<SharedObject> UploadGraph(const Context& context,
                                         const RemoteObject& device,
                                         const Graph& graph) {
  Encoder encoder;
  encoder(graph.values.size());
  for (const Graph::Value& value : graph.values) {
    MORTISE_ASSIGN_OR_RETURN(const WireOperand constant,
                             Lower(device, value.constant));
    encoder(WireValue{value.type, value.kind, constant});
  }
  encoder(graph.nodes, graph.inputs, graph.outputs);
  return UploadBlob(context, device, encoder.bytes());
}

// A kernel that was compiled in the peer.
struct RemoteGraphKernel final : Kernel {
  RemoteGraphKernel(SharedObject its_device, SharedObject own)
      : device(std::move(its_device)), object(std::move(own)) {}

  absl::Status CheckAlive() const {
    return device->peer().usable() ? absl::OkStatus()
                                   : Lost("the compiled graph");
  }

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator&) override {
    MORTISE_RETURN_IF_ERROR(CheckAlive());
    MORTISE_ASSIGN_OR_RETURN(
        const std::vector<LateOutput> late,
        LaunchIn(context, *device, *object, inputs, outputs));
    // A graph has no output of unknown size.
    return late.empty() ? absl::OkStatus() : device->peer().Reject();
  }

  SharedObject device;
  SharedObject object;
};

// If the peer has ended during a call, says what the call was doing.
template <typename T>
absl::StatusOr<T> During(std::string_view slot, const Graph& graph,
                         absl::StatusOr<T> result) {
  if (ReasonOf(result.status()) != MORTISE_REASON_DEVICE_LOST) return result;
  return WithPrefix(result.status(), Cat("`", slot, "` of a graph of ",
                                         graph.nodes.size(), " nodes"));
}

}  // namespace

absl::StatusOr<std::vector<bool>> RemoteCompiler::Select(const Context& context,
                                                         const Graph& graph) {
  const auto select = [&]() -> absl::StatusOr<std::vector<bool>> {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject device, device_(context));
    MORTISE_ASSIGN_OR_RETURN(const SharedObject blob,
                             UploadGraph(context, *device, graph));
    std::string marks;
    MORTISE_RETURN_IF_ERROR(device->Call(
        context, Verb::kSelect, std::tuple(blob->id()), std::tie(marks)));
    if (marks.size() != graph.nodes.size()) return device->peer().Reject();
    return std::vector<bool>(marks.begin(), marks.end());
  };
  return During("select", graph, select());
}

absl::StatusOr<Compiled> RemoteCompiler::Compile(const Context& context,
                                                 const Graph& graph) {
  return During("compile", graph, Make(context, graph, std::nullopt));
}

absl::StatusOr<Compiled> RemoteCompiler::Load(const Context& context,
                                              const Graph& graph,
                                              std::string_view saved) {
  return During("load", graph, Make(context, graph, saved));
}

absl::StatusOr<Compiled> RemoteCompiler::Make(
    const Context& context, const Graph& graph,
    std::optional<std::string_view> saved) {
  MORTISE_ASSIGN_OR_RETURN(const SharedObject device, device_(context));
  MORTISE_ASSIGN_OR_RETURN(const SharedObject graph_blob,
                           UploadGraph(context, *device, graph));
  SharedObject saved_blob;
  if (saved) {
    MORTISE_ASSIGN_OR_RETURN(saved_blob, UploadBlob(context, *device, *saved));
  }
  Compiled compiled;
  MORTISE_ASSIGN_OR_RETURN(
      SharedObject kernel,
      device->Make(context, saved ? Verb::kLoad : Verb::kCompile,
                   std::tuple(graph_blob->id(), saved ? saved_blob->id() : 0),
                   compiled.held_bytes, compiled.overwritten));
  // The helper has checked this already, so a failure is not the compiler's.
  if (!CheckOverwritten(graph, compiled.overwritten).ok())
    return device->peer().Reject();
  compiled.kernel =
      std::make_unique<RemoteGraphKernel>(device, std::move(kernel));
  return compiled;
}

absl::StatusOr<std::string> RemoteCompiler::Identify(const Context& context) {
  MORTISE_ASSIGN_OR_RETURN(const SharedObject device, device_(context));
  std::string identity;
  MORTISE_RETURN_IF_ERROR(
      device->Call(context, Verb::kIdentify, std::tie(), std::tie(identity)));
  return identity;
}

absl::StatusOr<std::string> RemoteCompiler::Save(const Context& context,
                                                 Kernel& kernel) {
  const auto& remote = static_cast<RemoteGraphKernel&>(kernel);
  MORTISE_RETURN_IF_ERROR(remote.CheckAlive());
  uint64_t size = 0;
  MORTISE_ASSIGN_OR_RETURN(
      const SharedObject blob,
      remote.device->Make(context, Verb::kSave, std::tuple(remote.object->id()),
                          size));
  return DownloadBlob(context, *blob, size);
}

}  // namespace mortise::host
