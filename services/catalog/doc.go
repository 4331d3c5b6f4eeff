// Package catalog validates and stores what users define, and the archives that they upload.
//
// It serves outlast.v1.CatalogService, KeyService and AgentService.DownloadBlob. It alone
// writes the definition and name records. Each change also rewrites guard/catalog, as whether it is
// allowed depends on the whole catalog: of two changes that race, one is decided again.
//
// Its internal/accounts serves AccountService and AccessService.
package catalog
