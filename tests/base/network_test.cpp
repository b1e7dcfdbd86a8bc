#include "base/network.hpp"

#include <gmock/gmock.h>

#include "xrun/error.hpp"

namespace xrun {
namespace {

TEST(Network, ConnectsByNameToWhicheverAddressListens) {
  const Fd listener = listen_socket({loopback});
  const Fd client = connect_patiently({"localhost", local_endpoint(listener).port}, Seconds(60));
  ASSERT_TRUE(wait_until_ready(listener, POLLIN, Seconds(60)));
  const Fd server = accept_connection(listener);
  write_all(client, "x", "a socket");
  EXPECT_TRUE(wait_until_ready(server, POLLIN, Seconds(60)));
}

TEST(Network, GivesTheReasonWhenNothingListens) {
  const Fd reserved = bind_socket({loopback});
  EXPECT_THAT([&] { connect_patiently(local_endpoint(reserved), Seconds(0)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("Connection refused")));
}

}  // namespace
}  // namespace xrun
