export interface UploadRow {
  id: string;
  developer_uid: string;
  name: string;
  /** Of its name and its files. */
  digest: string;
  bytes: number;
  /** 1 once every part has been seen in the store. */
  complete: number;
  used_at: string;
}

export interface UploadTables {
  uploads: UploadRow;
  /** A developer's uploads share these, and the quota counts them. `hashes` has 64 hex digits for each part. */
  upload_files: { folder: string; developer_uid: string; digest: string; size: number; hashes: string };
  upload_names: { upload_id: string; name: string; folder: string };
  /** A row outlives its upload, and then shows whose that was. */
  upload_uses: { upload_id: string; submission_id: string };
  /** Folders of the store that are to be deleted. */
  upload_trash: { folder: string; since: string; swept: number };
}
