//! A build without the feature `logs` has none of their routes.

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;

use super::Api;

pub fn tenant_routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
}

pub use {tenant_routes as load_route, tenant_routes as query_route};
