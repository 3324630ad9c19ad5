//! The catalog's gRPC face.

use quadlake_rpc::v1::{self, catalog_server};
use quadlake_rpc::{Caller, Right};
use tonic::{Request, Response, Status};

use crate::retry::{READ_TIME, WRITE_TIME, retrying};
use crate::{Catalog, FORMAT_VERSION, write};

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl catalog_server::Catalog for Catalog {
    async fn get_catalog(
        &self,
        _: Request<v1::GetCatalogRequest>,
    ) -> Reply<v1::GetCatalogResponse> {
        Ok(Response::new(v1::GetCatalogResponse {
            id: self.id.clone(),
            format_version: FORMAT_VERSION,
        }))
    }

    async fn list_tables(
        &self,
        request: Request<v1::ListTablesRequest>,
    ) -> Reply<v1::ListTablesResponse> {
        let (caller, mut request) = (Caller::current(), request.into_inner());
        // A client goes on after the last name that it got, so no page but the last may be empty.
        loop {
            let mut page = retrying(READ_TIME, || self.tables(&request)).await?;
            request.after_name = page
                .tables
                .last()
                .map(|t| t.name.clone())
                .unwrap_or_default();
            page.tables.retain(|t| caller.may(Right::Read, &t.name));
            if !page.more || !page.tables.is_empty() {
                return Ok(page.into());
            }
        }
    }

    async fn get_table(&self, request: Request<v1::GetTableRequest>) -> Reply<v1::Table> {
        let name = &request.get_ref().name;
        Caller::current().require(Right::Read, name)?;
        Ok(retrying(READ_TIME, || self.table(name)).await?.into())
    }

    async fn get_changes(
        &self,
        request: Request<v1::GetChangesRequest>,
    ) -> Reply<v1::GetChangesResponse> {
        Caller::current().require(Right::Read, &request.get_ref().name)?;
        Ok(retrying(READ_TIME, || self.changes(request.get_ref()))
            .await?
            .into())
    }

    async fn get_row_groups(
        &self,
        request: Request<v1::GetRowGroupsRequest>,
    ) -> Reply<v1::GetRowGroupsResponse> {
        let files = retrying(READ_TIME, || self.row_groups(request.get_ref())).await?;
        Ok(v1::GetRowGroupsResponse { files }.into())
    }

    async fn get_history(
        &self,
        request: Request<v1::GetHistoryRequest>,
    ) -> Reply<v1::GetHistoryResponse> {
        Caller::current().require(Right::Read, &request.get_ref().name)?;
        Ok(retrying(READ_TIME, || self.history(request.get_ref()))
            .await?
            .into())
    }

    async fn pin_snapshot(&self, request: Request<v1::PinSnapshotRequest>) -> Reply<v1::Table> {
        Caller::current().require(Right::Read, &request.get_ref().name)?;
        Ok(retrying(WRITE_TIME, || self.pin(request.get_ref()))
            .await?
            .into())
    }

    async fn get_receipt(
        &self,
        request: Request<v1::GetReceiptRequest>,
    ) -> Reply<v1::GetReceiptResponse> {
        let receipt = retrying(READ_TIME, || self.receipt(request.get_ref())).await?;
        Ok(v1::GetReceiptResponse { receipt }.into())
    }

    async fn hold_lease(
        &self,
        request: Request<v1::HoldLeaseRequest>,
    ) -> Reply<v1::HoldLeaseResponse> {
        retrying(WRITE_TIME, || Self::hold_lease(self, request.get_ref())).await?;
        Ok(v1::HoldLeaseResponse {}.into())
    }

    async fn release_lease(
        &self,
        request: Request<v1::ReleaseLeaseRequest>,
    ) -> Reply<v1::ReleaseLeaseResponse> {
        let id = request.get_ref().id;
        let committed = retrying(WRITE_TIME, || Self::release_lease(self, id)).await?;
        Ok(v1::ReleaseLeaseResponse { committed }.into())
    }

    async fn commit(&self, request: Request<v1::CommitRequest>) -> Reply<v1::CommitResponse> {
        let v1::CommitRequest {
            writes,
            lease,
            other_leases,
        } = request.into_inner();
        let writes = write::prepare(writes)?;
        Ok(retrying(WRITE_TIME, || {
            Self::commit(self, lease, &other_leases, &writes)
        })
        .await?
        .into())
    }

    async fn expire(&self, request: Request<v1::ExpireRequest>) -> Reply<v1::ExpireResponse> {
        Ok(
            retrying(WRITE_TIME, || Self::expire(self, request.get_ref()))
                .await?
                .into(),
        )
    }

    async fn forget(&self, request: Request<v1::ForgetRequest>) -> Reply<v1::ForgetResponse> {
        retrying(WRITE_TIME, || Self::forget(self, request.get_ref())).await?;
        Ok(v1::ForgetResponse {}.into())
    }

    async fn find_unknown_paths(&self, request: Request<v1::Paths>) -> Reply<v1::Paths> {
        let paths = &request.get_ref().paths;
        let paths = retrying(READ_TIME, || self.unknown_paths(paths)).await?;
        Ok(v1::Paths { paths }.into())
    }
}
