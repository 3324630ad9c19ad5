//! The catalog's gRPC face.

use quadlake_rpc::v1::{self, catalog_server};
use tonic::{Request, Response, Status};

use crate::tables::TableState;
use crate::{Catalog, Error, FORMAT_VERSION, write};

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
        Ok(self
            .tables_after(&request.get_ref().after_name)
            .await?
            .into())
    }

    async fn get_table(&self, request: Request<v1::GetTableRequest>) -> Reply<v1::Table> {
        let name = request.into_inner().name;
        let state = TableState::load(&self.pool, &name, None).await?;
        Ok(state.ok_or(Error::NoSuchTable(name))?.table.into())
    }

    async fn get_changes(
        &self,
        request: Request<v1::GetChangesRequest>,
    ) -> Reply<v1::GetChangesResponse> {
        Ok(self.changes(request.into_inner()).await?.into())
    }

    async fn get_row_groups(
        &self,
        request: Request<v1::GetRowGroupsRequest>,
    ) -> Reply<v1::GetRowGroupsResponse> {
        let files = self.row_groups(&request.get_ref().file_ids).await?;
        Ok(v1::GetRowGroupsResponse { files }.into())
    }

    async fn commit(&self, request: Request<v1::CommitRequest>) -> Reply<v1::CommitResponse> {
        let writes = write::prepare(request.into_inner().writes)?;
        Ok(Self::commit(self, writes).await?.into())
    }
}
