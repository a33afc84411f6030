//! The memcached protocol.

use crate::door::Connection;

pub async fn serve(mut connection: Connection, _: Option<std::sync::Arc<fairgate_config::TenantPort>>) {
    connection.output.extend(b"SERVER_ERROR this build does not speak the memcached protocol\r\n");
    _ = connection.flush().await;
}
