"""Who is signed in, and the admin's page of users."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from holdgaze.server import shapes
from holdgaze.server.scopes import checked_scope
from holdgaze.server.service import Served, ServedAdmin

router = APIRouter(prefix="/api", include_in_schema=False)


class _Scope(BaseModel):
    under: Annotated[list[shapes.Place], Field(max_length=1000)]
    where: Annotated[list[shapes.Text], Field(max_length=32)] = []
    admin: bool = False


class _NewUser(_Scope):
    name: shapes.Text


@router.get("/me")
def me(service: Served) -> Any:
    user = service.user
    return user.to_dict() | {"id": user.id, "has_team": service.users.exist}


@router.get("/users")
def users(service: ServedAdmin) -> Any:
    return {"users": [user.to_dict() for user in service.users.all()]}


@router.post("/users")
def add(body: _NewUser, service: ServedAdmin) -> Any:
    scope = checked_scope(service.index, body.under, body.where, is_admin=body.admin)
    key = service.users.add(body.name, *scope, body.admin)
    service.audit(f"added the user {body.name!r}, with {body.model_dump(exclude={'name'})}")
    return {"name": body.name, "key": key}


@router.put("/users/{name}")
def change(name: str, body: _Scope, service: ServedAdmin) -> Any:
    under, where = checked_scope(service.index, body.under, body.where, is_admin=body.admin)
    user = service.users.change(name, under=under, where=where, is_admin=body.admin)
    service.audit(f"changed the user {user.name!r}, to {body.model_dump()}")
    return user.to_dict()


@router.post("/users/{name}/key")
def replace_key(name: str, service: ServedAdmin) -> Any:
    key = service.users.replace_key(name)
    service.audit(f"replaced the key of {name!r}")
    return {"name": name, "key": key}


@router.delete("/users/{name}")
def remove(name: str, service: ServedAdmin) -> Any:
    service.audit(f"removed the user {service.users.remove(name).name!r}")
    return {}
