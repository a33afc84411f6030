//! The Redis protocol.

use crate::door::Connection;

pub async fn serve(mut connection: Connection) {
    connection.output.extend(b"-ERR this build does not speak the Redis protocol\r\n");
    _ = connection.flush().await;
}
