#include "client/batch.h"

#include "formats/digest.h"

namespace mortise::cloud {

using namespace objects;

namespace {

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return Trim(line);
}

Fields TakeHeaders(std::string_view& text) {
  Fields headers;
  for (std::string_view line;
       !(line = TakeLine(text)).empty() && headers.size() < 100;) {
    const std::string_view name = line.substr(0, line.find(':'));
    headers.emplace_back(
        Lower(name), Trim(line.substr(std::min(name.size() + 1, line.size()))));
  }
  return headers;
}

}  // namespace

void SetBatch(Request& batch, std::span<const Request> parts) {
  // Azure wants a GUID here.
  std::string boundary = NewToken();
  for (const size_t at : {20, 16, 12, 8}) boundary.insert(at, "-");
  boundary.insert(0, "batch_");
  batch.method = "POST";
  batch.slow = true;
  batch.Add("content-type", "multipart/mixed; boundary=" + boundary);
  std::string& body = batch.body.head;
  for (size_t i = 0; i < parts.size(); ++i) {
    body += Cat("--", boundary,
                "\r\nContent-Type: "
                "application/http\r\nContent-Transfer-Encoding: binary"
                "\r\nContent-ID: ",
                i, "\r\n\r\n", parts[i].method, " ", parts[i].Target(),
                " HTTP/1.1\r\n");
    for (const auto& [name, value] : parts[i].headers)
      body += Cat(name, ": ", value, "\r\n");
    body += "Content-Length: 0\r\n\r\n";
  }
  body += Cat("--", boundary, "--\r\n");
}

absl::Status JudgeBatch(const Reply& reply,
                        absl::Status (*error_for)(const Reply&),
                        std::span<absl::Status> results) {
  const size_t count = results.size();
  const std::string_view type = reply["content-type"];
  const size_t named = type.find("boundary=");
  if (named == type.npos) return Malformed("a batch has no boundary");
  const std::string mark =
      Cat("--", Unquote(Split(type.substr(named + 9), ';')[0]));

  std::vector<Reply> replies(count);
  const std::string_view body = reply.body;
  for (size_t at = body.find(mark), end; at != body.npos; at = end) {
    end = body.find(mark, at + mark.size());
    if (end == body.npos) break;
    std::string_view part = body.substr(at, end - at);
    TakeLine(part);
    const Fields envelope = TakeHeaders(part);
    Reply one;
    const std::vector<std::string_view> words =
        Split(TakeLine(part).substr(0, 64), ' ');
    one.status = static_cast<int>(
        words.size() < 2 ? 0 : ParseCount(words[1].substr(0, 3)).value_or(0));
    one.headers = TakeHeaders(part);
    one.body = part;
    // Google's is "response-7" or "<response-7>", and Azure's "7".
    std::string id(ValueOf(envelope, "content-id"));
    std::erase_if(id, [](char letter) { return letter < '0' || letter > '9'; });
    const auto index = static_cast<size_t>(ParseCount(id).value_or(count));
    if (index < count) {
      replies[index] = std::move(one);
    } else if (one.status >= 400) {
      // So Azure refuses a batch as a whole.
      return error_for(one);
    }
  }
  for (size_t i = 0; i < count; ++i) {
    if (replies[i].status == 0)
      return Malformed("a batch lacks the answer to a request");
    results[i] =
        replies[i].succeeded() ? absl::OkStatus() : error_for(replies[i]);
  }
  return absl::OkStatus();
}

}  // namespace mortise::cloud
