#include <fmt/format.h>

#include <csignal>
#include <cstdlib>

#include "base/host.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/follow.hpp"
#include "web/page.hpp"
#include "web/site.hpp"
#include "xrun/error.hpp"
#include "xrun/event_loop.hpp"

namespace xrun::cli {
namespace {

constexpr int usual_port = 8471;
constexpr int port_not_given = -1;

// The part of the URL that opens the page at a sweep or a run.
std::string place_of(const results::Selection& selection) {
  std::string sweep;
  for (const char c : selection.sweep.name()) {
    sweep += is_word_char(c) || c == '-' ? std::string(1, c)
                                         : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return "#sweep=" + sweep +
         (selection.index ? fmt::format("&run={}/{}", sweep, *selection.index) : "");
}

void start_listening(web::HttpServer& server, int port) {
  if (port == port_not_given) {
    if (!server.listen(usual_port) && !server.listen(0)) throw Error("cannot listen on 127.0.0.1");
  } else if (!server.listen(port)) {
    throw Error(fmt::format(
        "cannot listen on port {}: it is in use or reserved. Give another, or --port 0 for any.",
        port));
  }
}

}  // namespace

int ui_command(Arguments& arguments) {
  RunOptions options;
  std::string name;
  int port = port_not_given;
  arguments.option("RUN", name, "The run or sweep to open the page at");
  options.declare_root(arguments);
  arguments.option("--port", port,
                   fmt::format("The port; 0 for any (default: {}, if it is free)", usual_port));
  if (!arguments.parse()) return exit_success;
  if (port < port_not_given || port > UINT16_MAX)
    throw UsageError(fmt::format("--port must be from 0 to {}, not {}", UINT16_MAX, port));
  if (web::built_page().html.empty()) {
    throw Error(
        "this xrun was built without its web page. Install Node.js and npm, run cmake again with "
        "-DXRUN_UI=ON, and rebuild.");
  }

  const Path root = options.root();
  // This builds the index now, so that the page does not wait for it.
  results::RunDatabase& database = options.database();
  const std::string place = name.empty() ? "" : place_of(database.select(name));

  EventLoop loop;
  bool interrupted = false;
  const auto on_interrupt = loop.on_signal(SIGINT, [&] { interrupted = true; });
  web::Site site(root);
  web::HttpServer server([&](const web::Request& request) { return site.answer(request); });
  start_listening(server, port);
  write_out(stdout,
            fmt::format("http://127.0.0.1:{}/?token={}{}\n", server.port(), site.token(), place));
  tell(fmt::format("showing {}; Ctrl-C stops", short_path(root)));
  if (std::getenv("SSH_CONNECTION") != nullptr) {
    tell(fmt::format("on your own machine, first run: ssh -N -L {0}:127.0.0.1:{0} {1}",
                     server.port(), host_name()));
  }

  // Only a check finds the lost jobs of a sweep that has no driver. It may ask a scheduler, so it
  // runs here, where no request waits for it.
  const auto check = loop.every(Seconds(15), [&] {
    if (!site.was_visited()) return;
    try {
      database.refresh();
      for (const job::SweepDir& dir : database.unfinished_sweeps()) check_on_sweep(dir);
    } catch (const std::exception& error) {
      tell(fmt::format("cannot check on the runs: {}", error.what()));
    }
  });
  loop.run_until([&] { return interrupted; });
  return exit_interrupted;
}

}  // namespace xrun::cli
