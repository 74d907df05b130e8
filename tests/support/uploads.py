"""A FakeDify that also takes uploads."""

import asyncio

from aiohttp import web

from tests.support.dify import FakeDify

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 600
IMAGES = {"allowed_file_types": ["image"], "allowed_file_upload_methods": ["local_file", "remote_url"]}
RECEIPT = {"file": {"variable": "receipt", "required": True, **IMAGES}}


class UploadingDify(FakeDify):
    def __init__(self, form=(), upload=None, upload_delay=0.0, refusals=(), mode="chat", **parameters):
        upload = {"enabled": True, "number_limits": 2, **IMAGES} if upload is None else upload
        limits = {"image_file_size_limit": 1, "file_size_limit": 15}
        parameters |= {"user_input_form": list(form), "file_upload": upload, "system_parameters": limits}
        super().__init__(turns=99, parameters=parameters, info={"name": "fake", "mode": mode})
        self.upload_delay, self.refusals = upload_delay, list(refusals)
        # (user, name, content type, bytes) by id.
        self.uploads = {}

    async def handle(self, request):
        if request.path != "/v1/files/upload":
            return await super().handle(request)
        form = await request.post()
        with form["file"].file as file:
            upload = (form["user"], form["file"].filename, form["file"].content_type, file.read())
        await asyncio.sleep(self.upload_delay)
        if self.refusals:
            status, code, message = self.refusals.pop(0)
            return web.json_response({"code": code, "message": message}, status=status)
        self.uploads[file_id := f"id-{len(self.uploads)}"] = upload
        return web.json_response({"id": file_id}, status=201)

    def received(self):
        """Each message's text, with the name and bytes of its uploads, or their URLs."""
        return [(body["query"], list(map(self.file_of, body.get("files", ())))) for body in self.bodies]

    def file_of(self, described):
        return described.get("url") or self.uploads[described["upload_file_id"]][1::2]
